#include "db/writers/shard_copier.h"

#include <fmt/format.h>

#include <array>

#include "db/values/stored_values.h"
#include "db/writers/readings.h"
#include "db/writers/replacer.h"

namespace ckptdb::db {
namespace {

// Temporary tables that list the rows to copy. There is one for each Owner, in its order, and one for sniff results.
constexpr std::array kIdMaps = {"run_map",    "checkpoint_map", "item_map", "tree_map",
                                "folder_map", "reading_map",    "sniff_map"};

// `old` is an id in the shard, and `new` is the id of the same thing in the index. The parents are as in OwnerId.
constexpr std::string_view kEmptyIdMap = R"(
  CREATE TEMP TABLE IF NOT EXISTS {0} (old INTEGER PRIMARY KEY, new, old_parent, new_parent, keeps_rows DEFAULT 0);
  DELETE FROM {0})";

}  // namespace

ShardCopier::ShardCopier(Connection& index, const std::string& shard_file) : index_(index) {
  index_.execute("ATTACH ?1 AS shard", shard_file);
}

void ShardCopier::detach() { index_.execute("COMMIT; DETACH shard; BEGIN"); }

std::string ShardCopier::lineage() {
  Statement select = index_.prepare("SELECT value FROM shard._state WHERE name = 'lineage'");
  return select.step() ? std::string(select.text(0)) : "";
}

Statement ShardCopier::select_within(std::string_view select, const std::string& location) {
  // The unary plus makes SQLite scan the table, which is quicker than using the index when most rows are wanted.
  Statement rows = index_.prepare(fmt::format("{} WHERE {}", select, within("+s.path")));
  rows.with(Path{location});
  return rows;
}

Statement ShardCopier::checkpoints_within(const std::string& location) {
  return select_within(
      "SELECT s.id, s.path, s.fingerprint, r.id, r.path, r.fingerprint "
      "FROM shard._checkpoint AS s CROSS JOIN shard._run AS r ON r.id = s.run_id",
      location);
}

Statement ShardCopier::folders_within(const std::string& location) {
  return select_within("SELECT id, path, fingerprint, file_count FROM shard._folder AS s", location);
}

Statement ShardCopier::sniffs_within(const std::string& location) {
  return select_within("SELECT id, path, fingerprint FROM shard._verdict AS s", location);
}

Statement ShardCopier::readings_within(const std::string& location) {
  return select_within(fmt::format("SELECT {} FROM shard._reading AS s", kReadingColumns), location);
}

void ShardCopier::copy(const ShardPicks& picks, std::int64_t root_id, std::int64_t serial, std::int64_t started_at) {
  for (const char* id_map : kIdMaps) index_.execute(fmt::format(kEmptyIdMap, id_map));
  Replacer replacer(index_, serial);
  prepare_runs(picks.runs, replacer);
  prepare_checkpoints(picks.checkpoints, replacer);
  prepare_folders(picks.folders, replacer);
  prepare_readings(picks);
  Statement add_sniff = index_.prepare("INSERT INTO sniff_map (old) VALUES (?)");
  for (const std::int64_t id : picks.sniffs) add_sniff.run(id);

  const std::string this_update = std::to_string(serial);
  upsert_rows("_checkpoint", "checkpoint_map",
              {{"run_id", "m.new_parent"},
               {"root_id", std::to_string(root_id)},
               {"is_latest", "0"},
               {"added_in", this_update},
               {"changed_in", this_update},
               {"read_in", this_update},
               {"first_seen_at", std::to_string(started_at)}});
  upsert_rows("_folder", "folder_map", {{"root_id", std::to_string(root_id)}});
  upsert_rows("_verdict", "sniff_map", {});
  copy_trees();
  copy_items();
  for (const OwnedTable& table : owned_tables()) copy_owned_rows(table);
}

void ShardCopier::prepare_runs(const std::vector<std::int64_t>& ids, Replacer& replacer) {
  Statement run = index_.prepare("SELECT path, owner, fingerprint FROM shard._run WHERE id = ?");
  Statement add = index_.prepare("INSERT INTO run_map (old, new) VALUES (?, ?)");
  for (const std::int64_t id : ids) {
    if (run.with(id).step()) add.run(id, replacer.prepare_run(run.path(0), run.optional_text(1), run.amount(2)));
  }
}

void ShardCopier::prepare_checkpoints(const std::vector<ShardPicks::Checkpoint>& checkpoints, Replacer& replacer) {
  Statement row = index_.prepare("SELECT path, status, run_id FROM shard._checkpoint WHERE id = ?");
  Statement items = index_.prepare("SELECT path, status FROM shard._item WHERE checkpoint_id = ?");
  Statement add = index_.prepare("INSERT INTO checkpoint_map VALUES (?, ?, ?, ?, ?)");
  for (const auto& [id, met_storage_fault] : checkpoints) {
    if (!row.with(id).step()) continue;
    const auto [run_id, known_id, keeps_rows] =
        replacer.prepare_checkpoint(row.path(0), status_named(row.text(1)), met_storage_fault);
    add.run(id, known_id, row.integer(2), run_id, keeps_rows);
    if (!keeps_rows) continue;
    for (items.with(id); items.step();) replacer.set_item_status(*known_id, items.path(0), status_named(items.text(1)));
  }
}

void ShardCopier::prepare_folders(const std::vector<std::int64_t>& ids, Replacer& replacer) {
  Statement folder = index_.prepare("SELECT path FROM shard._folder WHERE id = ?");
  Statement add = index_.prepare("INSERT INTO folder_map (old, new) VALUES (?, ?)");
  for (const std::int64_t id : ids) {
    if (folder.with(id).step()) add.run(id, replacer.prepare_folder(folder.path(0)));
  }
}

void ShardCopier::prepare_readings(const ShardPicks& picks) {
  Statement add = index_.prepare("INSERT INTO reading_map (old, new, keeps_rows) VALUES (?, ?, ?)");
  for (const auto& [id, reading] : picks.readings) add.run(id, prepare_reading(index_, reading), !reading.fingerprint);
}

// `table` must have a unique path. The new rows' ids go into `id_map`.
void ShardCopier::upsert_rows(std::string_view table, std::string_view id_map,
                              std::map<std::string, std::string> changed) {
  changed["id"] = "NULL";
  index_.execute(fmt::format(R"(
    INSERT {2} FROM {1} AS m CROSS JOIN shard.{0} AS s WHERE s.id = m.old AND NOT m.keeps_rows {3};
    UPDATE {1} SET new = (SELECT t.id FROM shard.{0} AS s JOIN main.{0} AS t USING (path) WHERE s.id = old)
    WHERE new IS NULL)",
                             table, id_map, into_select(index_, table, changed), on_same_path(index_, table)));
}

// A tree that the index has already keeps its rows.
void ShardCopier::copy_trees() {
  constexpr std::string_view kFindNewIds = R"(
    UPDATE tree_map SET keeps_rows = ?1,
      new = (SELECT t.id FROM shard._tree AS s JOIN main._tree AS t USING (identity) WHERE s.id = old)
    WHERE new IS NULL)";
  index_.execute(R"(
    INSERT OR IGNORE INTO tree_map (old)
    SELECT s.tree_id FROM checkpoint_map AS m CROSS JOIN shard._item AS s ON s.checkpoint_id = m.old
    WHERE s.tree_id IS NOT NULL AND NOT m.keeps_rows)");
  index_.execute(kFindNewIds, true);
  copy_rows("_tree", {{"id", "NULL"}}, "tree_map AS m CROSS JOIN shard._tree AS s ON s.id = m.old WHERE m.new IS NULL");
  index_.execute(kFindNewIds, false);
}

void ShardCopier::copy_items() {
  index_.execute(R"(
    INSERT INTO item_map (old, new, old_parent, new_parent)
    SELECT s.id, (SELECT coalesce(max(id), 0) FROM main._item) + row_number() OVER (ORDER BY s.id), m.old, m.new
    FROM checkpoint_map AS m CROSS JOIN shard._item AS s ON s.checkpoint_id = m.old WHERE NOT m.keeps_rows)");
  copy_rows("_item",
            {{"id", "m.new"},
             {"checkpoint_id", "m.new_parent"},
             {"found_in", "NULL"},
             {"tree_id", "(SELECT new FROM tree_map WHERE old = s.tree_id)"}},
            "item_map AS m CROSS JOIN shard._item AS s ON s.id = m.old");
}

void ShardCopier::copy_owned_rows(const OwnedTable& table) {
  const std::string rows = fmt::format(
      "{} AS m CROSS JOIN shard.{} AS s ON {} {}", kIdMaps[static_cast<std::size_t>(table.owner)], table.name,
      table.rows_of("m.old", "m.old_parent"), table.replaced_by == ReadQuality::failed ? "" : "WHERE NOT m.keeps_rows");
  std::map<std::string, std::string> changed;
  for (const auto& [column, value] : table.keys)
    changed.emplace(column, with_owner_ids(value, "m.new", "m.new_parent"));
  if (const auto& [column, shared_table] = table.shared; !column.empty()) {
    copy_rows(shared_table, {{"id", "NULL"}},
              fmt::format("shard.{} AS s WHERE s.id IN (SELECT s.{} FROM {})", shared_table, column, rows), "IGNORE");
    changed.emplace(column, fmt::format("(SELECT t.id FROM shard.{0} AS o CROSS JOIN main.{0} AS t USING (identity) "
                                        "WHERE o.id = s.{1})",
                                        shared_table, column));
  }
  // After a partial read, a table that only a whole read replaces still has its old rows.
  copy_rows(table.name, changed, rows, table.replaced_by == ReadQuality::whole ? "REPLACE" : "FAIL");
}

// Unlike the default, FAIL needs no journal to undo half a statement. Any error ends the update anyway.
void ShardCopier::copy_rows(std::string_view table, const std::map<std::string, std::string>& changed,
                            std::string_view from, std::string_view on_conflict) {
  index_.execute(fmt::format("INSERT OR {} {} FROM {}", on_conflict, into_select(index_, table, changed), from));
}

}  // namespace ckptdb::db
