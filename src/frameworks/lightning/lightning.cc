#include "frameworks/lightning/lightning.h"

#include <algorithm>

namespace ckptdb::frameworks {
namespace {

bool has_lightning_version(const model::Item& item) {
  const auto is_version = [](const model::Leaf& leaf) { return leaf.keys == R"(["pytorch-lightning_version"])"; };
  return item.format == "torch" && item.tree && std::ranges::any_of(item.tree->leaves, is_version);
}

class Lightning final : public Framework {
 public:
  // Its DeepSpeed strategy saves into `checkpoint`, and its FSDP strategy puts `meta.pt` beside the ranks' files.
  [[nodiscard]] Mark mark_of(const storage::Directory& directory) const override {
    if (!directory.location().ends_with(".ckpt")) return Mark::none;
    const bool is_deepspeed = directory.subdirectory("checkpoint") != nullptr && directory.has("latest");
    return is_deepspeed || directory.has("meta.pt") ? Mark::save : Mark::none;
  }

  void read_side_files(Save& save) const override {
    const storage::Directory* top = save.files().top;
    if (top != nullptr ? mark_of(*top) != Mark::none
                       : std::ranges::any_of(save.record().items, has_lightning_version)) {
      save.name_framework("lightning");
    }
  }
};

}  // namespace

const Framework& lightning() {
  static const Lightning framework;
  return framework;
}

}  // namespace ckptdb::frameworks
