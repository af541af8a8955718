#include "formats/flax/flax.h"

#include <algorithm>

#include "formats/msgpack_file.h"
#include "normalise/build_tree.h"
#include "util/lfs.h"
#include "util/location.h"
#include "util/text.h"

namespace ckptdb::flax {
namespace {

// Returns the prefix of a name that Flax made as `<prefix><step>`, where the step may be a float.
std::optional<std::string_view> prefix_of(std::string_view name) {
  if (name.ends_with("_tmp")) return name.substr(0, name.size() - 3);
  if (name.empty() || !is_digit(name.back())) return std::nullopt;
  return name.substr(0, name.find_last_not_of("0123456789.") + 1);
}

bool has_default_name(std::string_view name) { return prefix_of(name) == "checkpoint_"; }

bool starts_like_flax_file(std::string_view name, std::string_view head) {
  if (has_default_name(name)) return head.empty() || is_lfs_pointer(head) || msgpack::starts_like_pytree(head);
  if (name == "flax_model.msgpack" && is_lfs_pointer(head)) return true;
  return msgpack::starts_with_array(head);
}

class FlaxFormat final : public formats::Format {
 public:
  [[nodiscard]] std::string_view id() const override { return "flax"; }
  [[nodiscard]] std::uint32_t version() const override { return 1; }

  [[nodiscard]] formats::Likelihood likelihood(std::string_view name) const override {
    if (has_default_name(name)) return formats::Likelihood::likely;
    const std::optional<std::string_view> prefix = prefix_of(name);
    const bool is_numbered = prefix && (prefix->empty() || prefix->ends_with('_') || contains(*prefix, "checkpoint") ||
                                        contains(*prefix, "ckpt") || prefix->ends_with("step") ||
                                        prefix->ends_with("epoch") || prefix->ends_with("model"));
    const bool is_possible = is_numbered || name.ends_with(".msgpack") || name.ends_with(".flax");
    return is_possible ? formats::Likelihood::possible : formats::Likelihood::none;
  }

  [[nodiscard]] Result<bool> is_item_file(const storage::File& file) const override {
    return starts_like_flax_file(name_of(file.location()), CKPTDB_TRY(formats::read_head(file)).view());
  }

  [[nodiscard]] std::string_view stem(std::string_view name) const override {
    return name.substr(0, name.rfind(".msgpack"));
  }

  formats::Reading read(const formats::ItemPlace& place, const model::ItemHints& hints) override {
    formats::Reading reading;
    const storage::File& file = place.file.value();
    const model::RawTree raw_tree = formats::read_msgpack(file, reading.health);
    reading.item.format = "msgpack";
    if (raw_tree.leaves.empty()) return reading;

    model::Tree tree = normalise::build_tree(raw_tree.leaves, hints);
    tree.mark_partial_if(reading.health.status != model::Status::complete);
    reading.item.tree = std::make_shared<const model::Tree>(std::move(tree));
    const auto is_elsewhere = [](const model::RawLeaf& leaf) { return leaf.is_tensor() && !leaf.shape; };
    if (std::any_of(raw_tree.leaves.begin(), raw_tree.leaves.end(), is_elsewhere)) {
      reading.health.add({Cause::unsupported, "Some of its arrays are kept outside the file", file.location()});
    }
    return reading;
  }
};

}  // namespace

std::unique_ptr<formats::Format> make_format() { return std::make_unique<FlaxFormat>(); }

}  // namespace ckptdb::flax
