#include "formats/orbax/leaf_list.h"

#include "util/limits.h"
#include "util/text.h"

namespace ckptdb::orbax {
namespace {

using model::LeafKind;

LeafKind leaf_kind_of(std::string_view value_type, bool is_skipped) {
  if (is_one_of(value_type, {"jax.Array", "np.ndarray"})) return LeafKind::array;
  if (value_type == "scalar") return LeafKind::number;
  if (value_type == "string") return LeafKind::string;
  const bool is_empty = is_one_of(value_type, {"None", "Dict", "List", "Tuple", "NamedTuple", "placeholder"});
  return is_empty || is_skipped ? LeafKind::empty : LeafKind::opaque;
}

}  // namespace

void LeafList::set_key(std::size_t depth, std::string_view key) {
  if (depth == keys_.size()) keys_.emplace_back("");
  if (!is_same_text(keys_[depth], key)) keys_[depth] = text_.keep(key);
}

Result<> LeafList::add(std::size_t depth, std::string_view value_type, bool is_skipped,
                       std::optional<model::Shape> write_shape) {
  if (metadata_.raw_tree.leaves.size() == limits::kLeaves) {
    return fail(Cause::limit, "The tree has more leaves than the limit allows");
  }
  model::RawLeaf& leaf = metadata_.raw_tree.leaves.emplace_back();
  leaf.keys = text_.keep(std::span<const std::string_view>(keys_).first(depth));
  if (!is_same_text(value_type, value_type_)) value_type_ = text_.keep(value_type);
  leaf.value_type = value_type_;
  leaf.kind = leaf_kind_of(value_type_, is_skipped);
  leaf.is_stored = !is_skipped && (leaf.is_tensor() || leaf.kind == LeafKind::opaque);
  if (write_shape) leaf.write_shape = text_.keep(*write_shape);

  metadata_.has_aggregated_leaves |= is_skipped && leaf.is_tensor();
  metadata_.has_stored_strings |= !is_skipped && leaf.kind == LeafKind::string;
  return {};
}

}  // namespace ckptdb::orbax
