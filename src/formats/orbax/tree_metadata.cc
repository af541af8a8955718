#include "formats/orbax/tree_metadata.h"

#include "decode/json/canonical.h"
#include "decode/json/repair.h"
#include "formats/json_file.h"
#include "util/huge_pages.h"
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

// Neighbouring leaves share most of their keys and their type, so each of those is kept once.
class LeafReader {
 public:
  explicit LeafReader(TreeMetadata& metadata) : metadata_(metadata), text_(metadata.raw_tree.text) {}

  Result<> add(json::Value entry) {
    if (metadata_.raw_tree.leaves.size() == limits::kLeaves)
      return fail(Cause::limit, "The tree has more leaves than the limit allows");
    const auto [keys, value] = entry.pick("key_metadata", "value_metadata");
    const std::size_t depth = CKPTDB_TRY(read_keys(keys));
    const auto [type, skip, write_shape] = value.pick("value_type", "skip_deserialize", "write_shape");
    const std::optional<std::string_view> value_type = type.string();
    if (!value_type) return fail(Cause::corrupt, "A leaf has no value_type");
    if (!is_same_text(*value_type, value_type_)) value_type_ = text_.keep(*value_type);
    const bool is_skipped = skip.boolean().value_or(false);

    model::RawLeaf& leaf = metadata_.raw_tree.leaves.emplace_back();
    leaf.keys = text_.keep(std::span<const std::string_view>(keys_).first(depth));
    leaf.value_type = value_type_;
    leaf.kind = leaf_kind_of(value_type_, is_skipped);
    leaf.is_stored = !is_skipped && (leaf.is_tensor() || leaf.kind == LeafKind::opaque);
    if (write_shape.read_shape(shape_)) leaf.write_shape = text_.keep(model::Shape(shape_));
    metadata_.has_aggregated_leaves |= is_skipped && leaf.is_tensor();
    metadata_.has_stored_strings |= !is_skipped && leaf.kind == LeafKind::string;
    return {};
  }

 private:
  Result<std::size_t> read_keys(json::Value keys) {
    if (keys.type() != json::Type::array) return fail(Cause::corrupt, "A leaf has no key_metadata");
    if (!keys.read_strings_at("key", read_)) return fail(Cause::corrupt, "A leaf has a key that is not a string");
    if (read_.size() > limits::kNestingDepth) return fail(Cause::limit, "The tree is nested too deep");
    if (keys_.size() < read_.size()) keys_.resize(read_.size(), "");
    for (std::size_t depth = 0; depth < read_.size(); ++depth) {
      if (!is_same_text(keys_[depth], read_[depth])) keys_[depth] = text_.keep(read_[depth]);
    }
    return read_.size();
  }

  TreeMetadata& metadata_;
  Arena& text_;
  std::vector<std::string_view> keys_;
  std::vector<std::string_view> read_;  // These point into the document.
  std::string_view value_type_ = "";
  std::vector<std::int64_t> shape_;
};

Result<TreeMetadata> from_json(json::Value root) {
  const json::Value entries = root["tree_metadata"];
  if (entries.type() != json::Type::object) return fail(Cause::corrupt, "The file has no tree_metadata");
  TreeMetadata metadata;
  LeafReader leaves(metadata);
  std::size_t count = 0;
  for ([[maybe_unused]] const json::Member& member : entries.members()) ++count;
  reserve_to_fill(metadata.raw_tree.leaves, std::min(count, limits::kLeaves));
  for (const json::Member& member : entries.members()) CKPTDB_TRY(leaves.add(member.value));
  metadata.raw_tree.sort();
  metadata.stores_every_chunk = root["store_array_data_equal_to_fill_value"].boolean().value_or(false);
  if (const json::Value custom = root["custom_metadata"]; !formats::is_blank(custom)) {
    metadata.custom_metadata = json::to_redacted(custom);
  }
  return metadata;
}

}  // namespace

Result<TreeMetadata> parse_tree_metadata(const Buffer& text) {
  Result<json::Document> document = json::Document::parse(text);
  if (document) return from_json(document->root());

  const std::optional<std::string_view> object = json::find_object(text.view());
  if (document.error().cause != Cause::corrupt || !object || object->size() == text.size()) {
    return fail(document.error());
  }
  const json::Document pasted = CKPTDB_TRY(json::Document::parse(*object));
  Result<TreeMetadata> metadata = from_json(pasted.root());
  if (metadata) metadata->was_pasted = true;
  return metadata;
}

bool starts_like_tree_metadata(std::string_view head) {
  const std::string text = json::repair(head).text;
  return contains(text, "\"tree_metadata\"") || contains(text, "\"store_array_data_equal_to_fill_value\"");
}

void storage_name(const model::RawLeaf& leaf, std::string& out) {
  out = leaf.storage_name.value_or("");
  if (leaf.storage_name || leaf.keys.empty()) return;
  for (const std::string_view key : leaf.keys) (out += key) += '.';
  out.pop_back();
}

}  // namespace ckptdb::orbax
