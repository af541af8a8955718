#include "formats/item_builder.h"

#include <algorithm>

#include "util/location.h"
#include "util/text.h"

namespace ckptdb::formats {
namespace {

// The run is the parent of `model_100.pt`, and the grandparent of `checkpoint-100/model.safetensors`.
std::string_view likely_run_of(std::string_view location) {
  const std::string_view directory = parent_of(location);
  const bool is_in_step = !directory.empty() && is_digit(directory.back());
  const std::string_view name = name_of(location);
  const bool is_step = std::ranges::any_of(name, is_digit) && !contains(name, "-of-");
  return is_in_step && !is_step ? parent_of(directory) : directory;
}

void add_optional_text(Hasher& hasher, const model::Text& text) {
  if (text) hasher.add(*text);
  hasher.add(text ? 1 : 0);
}

void add_leaf(Hasher& hasher, const model::RawLeaf& leaf) {
  hasher.add(leaf.keys.size());
  for (const std::string_view key : leaf.keys) hasher.add(key);
  hasher.add(static_cast<std::uint64_t>(leaf.kind) * 2 + (leaf.is_random_key ? 1 : 0));
  add_optional_text(hasher, leaf.value_type);
  add_optional_text(hasher, leaf.dtype);
  hasher.add(leaf.shape ? leaf.shape->size() + 1 : 0);
  for (const std::int64_t extent : leaf.shape.value_or(model::Shape())) hasher.add(extent);
  for (const std::int64_t extent : leaf.write_shape.value_or(model::Shape())) hasher.add(extent);
  hasher.add(leaf.min_elements.value_or(-1)).add(leaf.packed_bytes.value_or(-1));
  hasher.add(leaf.stated != nullptr ? model::index_of(leaf.stated->role) + 1 : 0);
  if (leaf.stated == nullptr) return;
  add_optional_text(hasher, leaf.stated->name);
  add_optional_text(hasher, leaf.stated->slot);
}

Hash key_of(const FileLeaves& leaves, const ItemPlace& place, const model::ItemHints& hints) {
  Hasher hasher;
  Hash key = hasher.add(key_of_run(place, hints)).add(leaves.is_partial ? 1 : 0).finish();
  // Hashing in batches keeps the hasher's buffer small.
  constexpr std::size_t kBatch = 32;
  for (std::size_t i = 0; i < leaves.tree.leaves.size(); ++i) {
    add_leaf(hasher, leaves.tree.leaves[i]);
    if (i % kBatch == kBatch - 1) key = hasher.add(key).finish();
  }
  return hasher.add(key).finish();
}

}  // namespace

Hash key_of_run(const ItemPlace& place, const model::ItemHints& hints) {
  Hasher hasher;
  hasher.add(likely_run_of(place.location())).add(hints.role ? model::to_string(*hints.role) : "");
  for (const model::RoleRule& rule : hints.rules) hasher.add(rule.glob).add(model::index_of(rule.role));
  return hasher.add(static_cast<std::uint64_t>(hints.share)).finish();
}

ItemBuilder::SortedTree ItemBuilder::sort_and_build(FileLeaves& leaves, const model::ItemHints& hints) const {
  std::vector<std::uint32_t> origins = leaves.tree.sort(model::RawTree::Prefixes::keep);
  SortedTree sorted{normalise::build_tree(leaves.tree.leaves, hints, style_), std::move(origins)};
  sorted.tree.mark_partial_if(leaves.is_partial);
  return sorted;
}

Reading ItemBuilder::build(FileLeaves leaves, const ItemPlace& place, const model::ItemHints& hints) {
  Reading reading{.health = std::move(leaves.health),
                  .custom_metadata = std::move(leaves.custom_metadata),
                  .scalars = std::move(leaves.tree.scalars),
                  .plain_values = std::move(leaves.plain_values),
                  .has_optimizer = leaves.has_optimizer,
                  .has_unlisted_values = leaves.has_unlisted_values};
  reading.item.format = format_;
  reading.item.imports = std::move(leaves.imports);
  // A complete item always has a tree, which its values refer to.
  if (leaves.tree.leaves.empty() && reading.health.status != model::Status::complete) return reading;

  const Hash key = key_of(leaves, place, hints);
  std::shared_ptr<const SortedTree> sorted = trees_.find(key);
  if (!sorted) {
    sorted = std::make_shared<const SortedTree>(sort_and_build(leaves, hints));
    trees_.add(key, sorted, sorted->tree.memory_bytes());
  }
  reading.item.tree = std::shared_ptr<const model::Tree>(sorted, &sorted->tree);
  if (leaves.stored_bytes.empty()) return reading;
  reading.item.stored_bytes.reserve(sorted->origins.size());
  for (const std::uint32_t origin : sorted->origins)
    reading.item.stored_bytes.push_back(leaves.stored_bytes.at(origin));
  return reading;
}

}  // namespace ckptdb::formats
