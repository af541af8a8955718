#include "frameworks/t5x/t5x.h"

#include <algorithm>

#include "util/text.h"

namespace ckptdb::frameworks {
namespace {

// Its tree has a `version` beside the `optimizer`, which holds the weights as its `target`.
bool has_train_state(const model::Item& item) {
  const auto has_path = [&](std::string_view start) {
    return std::ranges::any_of(item.tree->leaves, [&](const model::Leaf& one) { return one.path.starts_with(start); });
  };
  return item.tree && has_path("optimizer/target/") && has_path("version");
}

class T5x final : public Framework {
 public:
  [[nodiscard]] std::string_view without_temporary_suffix(std::string_view name) const override {
    constexpr std::string_view kSuffix = ".tmp-";
    if (!name.starts_with("checkpoint_")) return name;
    const std::size_t suffix = name.rfind(kSuffix);
    const bool is_temporary = suffix != std::string_view::npos && all_digits(name.substr(suffix + kSuffix.size()));
    return is_temporary ? name.substr(0, suffix) : name;
  }

  void read_side_files(Save& save) const override {
    const storage::Directory* top = save.files().top;
    if (top == nullptr) return;
    const bool is_unfinished = without_temporary_suffix(top->name()) != top->name();
    const bool has_own_tree = top->file("checkpoint") != nullptr && !top->has("_METADATA");
    if (is_unfinished || (has_own_tree && std::ranges::any_of(save.record().items, has_train_state))) {
      save.name_framework("t5x");
    }
  }
};

}  // namespace

const Framework& t5x() {
  static const T5x framework;
  return framework;
}

}  // namespace ckptdb::frameworks
