#include "analysis/inspect/contents.h"

#include <algorithm>

#include "util/text.h"

namespace ckptdb::analysis {

std::string LeafRow::path_in_checkpoint() const {
  if (item_is_checkpoint) return path;
  return path.empty() ? item : item + "/" + path;
}

void Contents::keep_only(const std::vector<model::Role>& roles) {
  if (roles.empty()) return;
  std::erase_if(leaves, [&](const LeafRow& leaf) { return std::count(roles.begin(), roles.end(), leaf.role) == 0; });
}

bool Contents::is_whole() const {
  return std::all_of(items.begin(), items.end(), [](const ItemRow& item) { return item.is_whole; });
}

model::PerRole<TensorTotals> Contents::totals_by_role() const {
  const AtLeast nothing{0, is_whole()};
  model::PerRole<TensorTotals> totals;
  totals.fill({nothing, nothing, nothing, nothing});
  for (const LeafRow& leaf : leaves) totals[model::index_of(leaf.role)] += leaf.totals;
  return totals;
}

Contents contents_of(const OpenedCheckpoint& opened) {
  Contents contents;
  for (db::Statement row = opened.select("SELECT name, status, format, tensor_count FROM items WHERE {}");
       row.step();) {
    contents.items.push_back(
        {std::string(row.text(0)), std::string(row.text(1)), row.optional_text(2), !row.is_null(3)});
  }
  std::sort(contents.items.begin(), contents.items.end(),
            [](const ItemRow& a, const ItemRow& b) { return natural_less(a.name, b.name); });

  db::Statement row = opened.select(R"(
    SELECT i.name, l.item = l.checkpoint, keys, path, role, l.name, slot,
           EXISTS (SELECT 1 FROM tree_tensors AS t WHERE t.tree_id = i.tree_id AND t.position = l.position),
           value_type, dtype, shape, write_shape, mesh, partition_spec,
           elements, min_elements, l.logical_bytes, l.stored_bytes
    FROM (SELECT item_id, name, tree_id FROM items WHERE {}) AS i JOIN leaves AS l USING (item_id)
    ORDER BY item_id, position)");
  while (row.step()) {
    LeafRow& leaf =
        contents.leaves.emplace_back(LeafRow{.item = std::string(row.text(0)),
                                             .item_is_checkpoint = row.integer(1) != 0,
                                             .keys = std::string(row.text(2)),
                                             .path = std::string(row.text(3)),
                                             .role = model::parse_role(row.text(4)).value_or(model::Role::other),
                                             .name = row.optional_text(5),
                                             .slot = row.optional_text(6),
                                             .is_tensor = row.integer(7) != 0,
                                             .value_type = row.optional_text(8),
                                             .dtype = row.optional_text(9),
                                             .shape = {row.optional_text(10), row.optional_text(11)},
                                             .mesh = row.optional_text(12),
                                             .partition_spec = row.optional_text(13)});
    if (!leaf.is_tensor) continue;
    leaf.totals = {
        {1}, AtLeast::of(row.amount(14), row.amount(15)), AtLeast::of(row.amount(16)), AtLeast::of(row.amount(17))};
  }
  std::stable_sort(contents.leaves.begin(), contents.leaves.end(),
                   [](const LeafRow& a, const LeafRow& b) { return a.item != b.item && natural_less(a.item, b.item); });
  return contents;
}

}  // namespace ckptdb::analysis
