#include "db/writers/owned_tables.h"

#include <fmt/format.h>

#include "util/text.h"

namespace ckptdb::db {

std::span<const OwnedTable> owned_tables() {
  using enum ReadQuality;
  static const std::vector<OwnedTable> tables = {
      {.name = "_problem", .owner = Owner::run, .keys = {{"checkpoint_id", "NULL"}, {"run_id"}}, .replaced_by = failed},
      {.name = "_document",
       .owner = Owner::run,
       .keys = {{"run_id"}, {"checkpoint_id", "0"}},
       .replaced_by = whole,
       .shared = {"json_id", "_json"}},

      {.name = "_problem", .owner = Owner::checkpoint, .keys = {{"checkpoint_id"}}, .replaced_by = failed},
      {.name = "_link", .owner = Owner::checkpoint, .keys = {{"holder"}}},
      {.name = "_metric", .owner = Owner::checkpoint, .keys = {{"checkpoint_id"}}, .replaced_by = whole},
      {.name = "_document",
       .owner = Owner::checkpoint,
       .keys = {{"run_id", "{parent}"}, {"checkpoint_id"}},
       .replaced_by = whole,
       .shared = {"json_id", "_json"}},

      {.name = "_mention", .owner = Owner::checkpoint, .keys = {{"owner", "0"}, {"holder"}}, .replaced_by = whole},
      {.name = "_mention", .owner = Owner::run, .keys = {{"owner", "1"}, {"holder"}}, .replaced_by = whole},
      {.name = "_mention", .owner = Owner::reading, .keys = {{"owner", "2"}, {"holder"}}},
      {.name = "_mention", .owner = Owner::folder, .keys = {{"owner", "3"}, {"holder"}}},
      {.name = "_role_size", .owner = Owner::item, .keys = {{"checkpoint_id", "{parent}"}, {"item_id"}}},
      {.name = "_stored",
       .owner = Owner::item,
       .keys = {{"id", "({id} << 20) + (s.id & 0xfffff)"}},
       .condition = "s.id >= {id} << 20 AND s.id < ({id} + 1) << 20"},
      {.name = "_item_imports", .owner = Owner::item, .keys = {{"item_id"}}, .shared = {"set_id", "_import_set"}},

      {.name = "_leaf_type", .owner = Owner::tree, .keys = {{"tree_id"}}},
      {.name = "_tree_leaf", .owner = Owner::tree, .keys = {{"tree_id"}}},

      {.name = "_link", .owner = Owner::folder, .keys = {{"holder", "-{id}"}}},
      {.name = "_problem",
       .owner = Owner::folder,
       .keys = {{"checkpoint_id", "NULL"}, {"run_id", "-(1 << 40) - {id}"}}},

      {.name = "_problem",
       .owner = Owner::reading,
       .keys = {{"checkpoint_id", "NULL"}, {"run_id", "-{id}"}},
       .replaced_by = failed},
      {.name = "_config_file", .owner = Owner::reading, .keys = {{"reading_id"}}, .shared = {"json_id", "_json"}},
      {.name = "_log", .owner = Owner::reading, .keys = {{"reading_id"}}},
  };
  return tables;
}

std::string with_owner_ids(std::string_view sql, std::string_view id, std::string_view parent) {
  return fmt::format(fmt::runtime(sql), fmt::arg("id", id), fmt::arg("parent", parent));
}

std::string OwnedTable::rows_of(std::string_view id, std::string_view parent) const {
  if (!condition.empty()) return with_owner_ids(condition, id, parent);
  std::vector<std::string> terms;
  for (const Key& key : keys) terms.push_back(fmt::format("s.{} IS {}", key.column, key.value));
  return with_owner_ids(joined(terms, " AND "), id, parent);
}

void delete_owned_rows(Connection& index, const OwnedTable& table, OwnerId owner) {
  index.cached(fmt::format("DELETE FROM main.{} AS s WHERE {}", table.name, table.rows_of("?1", "?2")))
      .run(owner.id, owner.parent);
}

}  // namespace ckptdb::db
