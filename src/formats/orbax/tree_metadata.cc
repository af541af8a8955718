#include "formats/orbax/tree_metadata.h"

#include "decode/json/canonical.h"
#include "decode/json/repair.h"
#include "formats/json_file.h"
#include "formats/orbax/plain_leaves.h"
#include "util/limits.h"
#include "util/text.h"

namespace ckptdb::orbax {
namespace {

Result<> add_leaf(json::Value entry, LeafList& leaves, std::vector<std::int64_t>& shape) {
  const auto [keys, value] = entry.pick("key_metadata", "value_metadata");
  if (keys.type() != json::Type::array) return fail(Cause::corrupt, "A leaf has no key_metadata");
  std::size_t depth = 0;
  for (const json::Value element : keys.elements()) {
    const std::optional<std::string_view> key = element.string_at("key");
    if (!key) return fail(Cause::corrupt, "A leaf has a key that is not a string");
    if (depth == limits::kNestingDepth) return fail(Cause::limit, "The tree is nested too deep");
    leaves.set_key(depth++, *key);
  }
  const auto [type, skip, write_shape] = value.pick("value_type", "skip_deserialize", "write_shape");
  const std::optional<std::string_view> value_type = type.string();
  if (!value_type) return fail(Cause::corrupt, "A leaf has no value_type");
  return leaves.add(depth, *value_type, skip.boolean().value_or(false),
                    write_shape.read_shape(shape) ? std::optional<model::Shape>(shape) : std::nullopt);
}

// `metadata` may have leaves already.
Result<TreeMetadata> from_json(json::Value root, TreeMetadata metadata = {}) {
  const json::Value entries = root["tree_metadata"];
  if (entries.type() != json::Type::object) return fail(Cause::corrupt, "The file has no tree_metadata");
  LeafList leaves(metadata);
  std::vector<std::int64_t> shape;
  for (const json::Member& member : entries.members()) CKPTDB_TRY(add_leaf(member.value, leaves, shape));
  metadata.raw_tree.sort();
  metadata.stores_every_chunk = root["store_array_data_equal_to_fill_value"].boolean().value_or(false);
  if (const json::Value custom = root["custom_metadata"]; !formats::is_blank(custom)) {
    metadata.custom_metadata = json::to_redacted(custom);
  }
  return metadata;
}

std::optional<Result<TreeMetadata>> from_plain_text(std::string_view text) {
  constexpr std::size_t kUsualLeafBytes = 256;
  TreeMetadata metadata;
  metadata.raw_tree.leaves.reserve(text.size() / kUsualLeafBytes);
  LeafList leaves(metadata);
  const std::optional<std::string> without_leaves = read_plain_leaves(text, leaves);
  if (!without_leaves) return std::nullopt;
  const Result<json::Document> document = json::Document::parse(*without_leaves);
  if (!document) return std::nullopt;
  return from_json(document->root(), std::move(metadata));
}

}  // namespace

Result<TreeMetadata> parse_tree_metadata(const Buffer& text) {
  if (auto plain = from_plain_text(text.view())) return std::move(*plain);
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
