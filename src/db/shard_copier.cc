#include "db/shard_copier.h"

#include <fmt/core.h>

#include "db/row_copy.h"

namespace ckptdb::db {
namespace {

// In each of these, `old` is an id in the shard and `new` the id of the same thing in the index.
constexpr std::string_view kIdMaps = R"(
  CREATE TEMP TABLE IF NOT EXISTS checkpoint_map (old INTEGER PRIMARY KEY, is_faulted, new, old_run, new_run);
  CREATE TEMP TABLE IF NOT EXISTS run_map (old INTEGER PRIMARY KEY, new);
  CREATE TEMP TABLE IF NOT EXISTS folder_map (old INTEGER PRIMARY KEY, new);
  CREATE TEMP TABLE IF NOT EXISTS verdict_map (old INTEGER PRIMARY KEY);
  CREATE TEMP TABLE IF NOT EXISTS tree_map (old INTEGER PRIMARY KEY, new, is_added);
  CREATE TEMP TABLE IF NOT EXISTS item_map (new INTEGER PRIMARY KEY, old, old_checkpoint, new_checkpoint);
  CREATE TEMP TABLE IF NOT EXISTS document_map (run_id, checkpoint_id, name, old_json);
  DELETE FROM checkpoint_map; DELETE FROM run_map; DELETE FROM folder_map; DELETE FROM verdict_map;
  DELETE FROM tree_map; DELETE FROM item_map; DELETE FROM document_map)";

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
  // The unary plus makes it read the table in order, which is quicker than by its index when most rows are wanted.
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

void ShardCopier::copy(const ShardPicks& picks, std::int64_t root_id, std::int64_t serial, std::int64_t started_at) {
  list_picks(picks);
  copy_runs();
  copy_checkpoints(root_id, serial, started_at);
  copy_trees();
  copy_items();
  copy_documents();
  copy_folders(root_id);
  index_.execute(fmt::format(
      "INSERT {} FROM verdict_map AS m CROSS JOIN shard._verdict AS s WHERE s.id = m.old ON CONFLICT DO UPDATE SET {}",
      into_select(index_, "_verdict", {{"id", "NULL"}}), take_new_values(index_, "_verdict", {"id", "path"})));
}

void ShardCopier::list_picks(const ShardPicks& picks) {
  index_.execute(kIdMaps);
  Statement add_checkpoint = index_.prepare("INSERT INTO checkpoint_map (old, is_faulted) VALUES (?, ?)");
  for (const auto& [id, met_storage_fault] : picks.checkpoints) add_checkpoint.run(id, met_storage_fault);
  for (const auto& [map, ids] :
       {std::pair{"run_map", &picks.runs}, {"folder_map", &picks.folders}, {"verdict_map", &picks.sniffs}}) {
    Statement add = index_.prepare(fmt::format("INSERT INTO {} (old) VALUES (?)", map));
    for (const std::int64_t id : *ids) add.run(id);
  }
}

// Unlike the default, FAIL needs no journal to undo half a statement. Any error ends the update anyway.
void ShardCopier::copy_rows(std::string_view table, const std::map<std::string, std::string>& changed,
                            std::string_view from, std::string_view on_conflict) {
  index_.execute(fmt::format("INSERT OR {} {} FROM {}", on_conflict, into_select(index_, table, changed), from));
}

void ShardCopier::copy_runs() {
  index_.execute(R"(
    UPDATE checkpoint_map SET old_run = (SELECT run_id FROM shard._checkpoint WHERE id = old);
    INSERT INTO main._run (path)
    SELECT path FROM shard._run WHERE id IN (SELECT old FROM run_map UNION SELECT old_run FROM checkpoint_map)
    ON CONFLICT DO UPDATE SET is_stale = 1;
    UPDATE checkpoint_map
    SET new_run = (SELECT r.id FROM shard._run AS s JOIN main._run AS r USING (path) WHERE s.id = old_run);
    UPDATE run_map SET new = (SELECT r.id FROM shard._run AS s JOIN main._run AS r USING (path) WHERE s.id = old);

    UPDATE main._run SET owner = coalesce(s.owner, _run.owner), fingerprint = s.fingerprint
    FROM run_map AS m CROSS JOIN shard._run AS s ON s.id = m.old WHERE _run.id = m.new;
    DELETE FROM main._problem WHERE checkpoint_id IS NULL AND run_id IN (SELECT new FROM run_map);
    -- Without a fingerprint, not all of them could be read.
    DELETE FROM main._document WHERE checkpoint_id = 0
      AND run_id IN (SELECT id FROM run_map CROSS JOIN main._run ON id = new WHERE fingerprint IS NOT NULL))");
  copy_rows("_problem", {{"run_id", "m.new"}},
            "run_map AS m CROSS JOIN shard._problem AS s ON s.checkpoint_id IS NULL AND s.run_id = m.old");
}

void ShardCopier::copy_checkpoints(std::int64_t root_id, std::int64_t serial, std::int64_t started_at) {
  constexpr std::string_view kFindNewIds = R"(
    UPDATE checkpoint_map
    SET new = (SELECT c.id FROM shard._checkpoint AS s JOIN main._checkpoint AS c USING (path) WHERE s.id = old)
    WHERE new IS NULL)";
  constexpr std::string_view kProblems =
      "checkpoint_map AS m CROSS JOIN shard._problem AS s ON s.checkpoint_id = m.old";
  index_.execute(kFindNewIds);
  index_.execute("DELETE FROM main._problem WHERE checkpoint_id IN (SELECT new FROM checkpoint_map)");

  // A fault proves nothing about the data, so what the index knew of it stays.
  index_.execute(R"(
    DROP TABLE IF EXISTS temp.kept;
    CREATE TEMP TABLE kept AS SELECT old, new, status FROM checkpoint_map CROSS JOIN shard._checkpoint ON id = old
    WHERE is_faulted AND new IS NOT NULL AND status NOT IN ('complete', 'metadata_only');
    UPDATE main._checkpoint
    SET changed_in = iif(_checkpoint.status = kept.status, changed_in, ?1), status = kept.status, fingerprint = NULL
    FROM kept WHERE id = kept.new;
    UPDATE main._item AS i SET status = coalesce(
      (SELECT s.status FROM shard._item AS s
       WHERE s.path = i.path AND s.checkpoint_id = kept.old AND s.status IN ('damaged', 'incomplete')), 'unreadable')
    FROM kept WHERE i.checkpoint_id = kept.new;
    DELETE FROM checkpoint_map WHERE old IN (SELECT old FROM kept))",
                 serial);
  copy_rows("_problem", {{"checkpoint_id", "m.new"}},
            "kept AS m CROSS JOIN shard._problem AS s ON s.checkpoint_id = m.old");

  index_.execute(R"(
    DELETE FROM main._item WHERE checkpoint_id IN (SELECT new FROM checkpoint_map);
    DELETE FROM main._link WHERE holder IN (SELECT new FROM checkpoint_map);
    DELETE FROM main._metric WHERE checkpoint_id IN (SELECT new FROM checkpoint_map WHERE NOT is_faulted);
    DELETE FROM main._document
    WHERE (run_id, checkpoint_id) IN (SELECT new_run, new FROM checkpoint_map WHERE NOT is_faulted))");
  const std::map<std::string, std::string> of_the_index = {
      {"id", "NULL"},     {"run_id", "m.new_run"}, {"root_id", "?1"}, {"is_latest", "0"},
      {"added_in", "?2"}, {"changed_in", "?2"},    {"read_in", "?2"}, {"first_seen_at", "?3"}};
  index_.execute(fmt::format(R"(
    INSERT {} FROM checkpoint_map AS m CROSS JOIN shard._checkpoint AS s WHERE s.id = m.old
    ON CONFLICT DO UPDATE SET {}, changed_in = iif(coalesce(fingerprint = excluded.fingerprint, 1) AND
      (status, saved_at, file_bytes) IS (excluded.status, excluded.saved_at, excluded.file_bytes), changed_in, ?2))",
                             into_select(index_, "_checkpoint", of_the_index),
                             take_new_values(index_, "_checkpoint",
                                             {"id", "path", "is_latest", "added_in", "changed_in", "first_seen_at"})),
                 root_id, serial, started_at);
  index_.execute(kFindNewIds);

  copy_rows("_problem", {{"checkpoint_id", "m.new"}}, kProblems);
  copy_rows("_metric", {{"checkpoint_id", "m.new"}},
            "checkpoint_map AS m CROSS JOIN shard._metric AS s ON s.checkpoint_id = m.old", "REPLACE");
  copy_rows("_link", {{"holder", "m.new"}}, "checkpoint_map AS m CROSS JOIN shard._link AS s ON s.holder = m.old");
}

void ShardCopier::copy_trees() {
  constexpr std::string_view kFindNewIds = R"(
    UPDATE tree_map SET is_added = ?1,
      new = (SELECT t.id FROM shard._tree AS s JOIN main._tree AS t USING (identity) WHERE s.id = old)
    WHERE new IS NULL)";
  index_.execute(R"(
    INSERT OR IGNORE INTO tree_map (old)
    SELECT tree_id FROM checkpoint_map CROSS JOIN shard._item ON checkpoint_id = old WHERE tree_id IS NOT NULL)");
  index_.execute(kFindNewIds, false);
  copy_rows("_tree", {{"id", "NULL"}}, "tree_map AS m CROSS JOIN shard._tree AS s ON s.id = m.old WHERE m.new IS NULL");
  index_.execute(kFindNewIds, true);
  for (const std::string_view table : {"_form", "_leaf"}) {
    copy_rows(table, {{"tree_id", "m.new"}},
              fmt::format("tree_map AS m CROSS JOIN shard.{} AS s ON s.tree_id = m.old WHERE m.is_added", table));
  }
}

void ShardCopier::copy_items() {
  index_.execute(R"(
    INSERT INTO item_map
    SELECT (SELECT coalesce(max(id), 0) FROM main._item) + row_number() OVER (), s.id, m.old, m.new
    FROM checkpoint_map AS m CROSS JOIN shard._item AS s ON s.checkpoint_id = m.old)");
  copy_rows("_item",
            {{"id", "m.new"},
             {"checkpoint_id", "m.new_checkpoint"},
             {"tree_id", "(SELECT new FROM tree_map WHERE old = s.tree_id)"}},
            "item_map AS m CROSS JOIN shard._item AS s ON s.id = m.old");
  copy_rows("_stored", {{"id", "s.id + ((m.new - m.old) << 20)"}},
            "item_map AS m CROSS JOIN shard._stored AS s ON s.id >= m.old << 20 AND s.id < (m.old + 1) << 20");
  copy_rows(
      "_role_size", {{"checkpoint_id", "m.new_checkpoint"}, {"item_id", "m.new"}},
      "item_map AS m CROSS JOIN shard._role_size AS s ON s.checkpoint_id = m.old_checkpoint AND s.item_id = m.old");
}

void ShardCopier::copy_documents() {
  index_.execute(R"(
    INSERT INTO document_map
    SELECT m.new_run, m.new, s.name, s.json_id
    FROM checkpoint_map AS m CROSS JOIN shard._document AS s ON s.run_id = m.old_run AND s.checkpoint_id = m.old
    UNION ALL
    SELECT m.new, 0, s.name, s.json_id
    FROM run_map AS m CROSS JOIN shard._document AS s ON s.run_id = m.old AND s.checkpoint_id = 0)");
  copy_rows("_json", {{"id", "NULL"}}, "shard._json AS s WHERE s.id IN (SELECT old_json FROM document_map)", "IGNORE");
  index_.execute(R"(
    INSERT OR REPLACE INTO main._document (run_id, checkpoint_id, name, json_id)
    SELECT m.run_id, m.checkpoint_id, m.name, j.id
    FROM document_map AS m CROSS JOIN shard._json AS s ON s.id = m.old_json CROSS JOIN main._json AS j USING (identity))");
}

// A known folder keeps its id, since the merge knows the row by it.
void ShardCopier::copy_folders(std::int64_t root_id) {
  index_.execute(fmt::format(R"(
    INSERT {} FROM folder_map AS m CROSS JOIN shard._folder AS s WHERE s.id = m.old ON CONFLICT DO UPDATE SET {};
    UPDATE folder_map
    SET new = (SELECT f.id FROM shard._folder AS s JOIN main._folder AS f USING (path) WHERE s.id = old);
    DELETE FROM main._link WHERE holder IN (SELECT -new FROM folder_map))",
                             into_select(index_, "_folder", {{"id", "NULL"}, {"root_id", "?1"}}),
                             take_new_values(index_, "_folder", {"id", "path"})),
                 root_id);
  copy_rows("_link", {{"holder", "-m.new"}}, "folder_map AS m CROSS JOIN shard._link AS s ON s.holder = -m.old");
}

}  // namespace ckptdb::db
