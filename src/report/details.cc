#include "report/details.h"

#include <algorithm>

#include "report/packed_list.h"
#include "report/run_metrics.h"

namespace ckptdb::report {
namespace {

constexpr std::int64_t kRowsPerEntry = 100;

// These limits keep one run or tree from crowding out the rest. The page says when something was cut.
constexpr std::int64_t kMostCheckpoints = 25'000;
constexpr std::int64_t kMostItems = 100;
constexpr std::int64_t kMostTensors = 20'000;
constexpr std::int64_t kMostDocuments = 20;
constexpr std::int64_t kMostDocumentCharacters = 32'000;

// Numbers runs, problems and trees from 0, in the order in which they are kept. A run's `model` is the checkpoint whose
// tensors and documents the page shows: its latest, or if none is complete, the last that has any tensors.
constexpr std::string_view kRankings = R"(
  CREATE TEMP TABLE ranked_runs (number INTEGER PRIMARY KEY, run TEXT UNIQUE, model TEXT, growth REAL DEFAULT 0);
  INSERT INTO ranked_runs (number, run, model)
  SELECT row_number() OVER (ORDER BY file_bytes DESC, run) - 1, run,
         coalesce(latest_checkpoint, (SELECT checkpoint FROM checkpoints AS c WHERE c.run = r.run
                                      ORDER BY tensor_count > 0 DESC, step DESC, saved_at DESC LIMIT 1))
  FROM runs AS r;

  CREATE TEMP TABLE ranked_trees (number INTEGER PRIMARY KEY, tree_id INTEGER UNIQUE);
  INSERT INTO ranked_trees
  SELECT row_number() OVER (ORDER BY min(k.number), i.tree_id) - 1, i.tree_id
  FROM ranked_runs AS k CROSS JOIN items AS i ON i.checkpoint = k.model WHERE i.tree_id IS NOT NULL GROUP BY i.tree_id;

  CREATE TEMP TABLE ranked_problems (number INTEGER PRIMARY KEY, severity, code, location, run, message);
  INSERT INTO ranked_problems
  SELECT row_number() OVER (ORDER BY severity != 'error', severity != 'warning', location, code) - 1,
         severity, code, location, c.run, message
  FROM problems LEFT JOIN checkpoints AS c USING (checkpoint_id))";

// Steps are always sent as text, since JavaScript's numbers are exact only up to 53 bits.
std::string runs_entry(db::Connection& index, std::int64_t entry) {
  db::Statement& runs = index.cached(R"(
    SELECT r.run, r.root, r.name, r.owner, r.checkpoint_count, r.file_bytes, r.last_saved_at,
           CAST(r.latest_step AS TEXT) AS latest_step, m.param_count, m.min_param_count, k.growth,
           EXISTS (SELECT 1 FROM metrics WHERE checkpoint_id = m.checkpoint_id AND value IS NULL) AS is_non_finite,
           (SELECT total(file_bytes) FROM temp.reclaimable AS x WHERE x.run = k.run) AS reclaimable,
           (SELECT group_concat(DISTINCT status) FROM checkpoints AS c WHERE c.run = k.run) AS statuses
    FROM ranked_runs AS k CROSS JOIN runs AS r USING (run) CROSS JOIN checkpoints AS m ON m.checkpoint = k.model
    WHERE k.number >= ?1 AND k.number < ?1 + ?2 ORDER BY k.number)");
  db::Statement& labels = index.cached(R"(
    SELECT k.number - ?1 AS row, l.name, l.value FROM ranked_runs AS k CROSS JOIN labels AS l USING (run)
    WHERE k.number >= ?1 AND k.number < ?1 + ?2)");
  return JsonObject()
      .add("runs", json_table(runs.with(entry * kRowsPerEntry, kRowsPerEntry)))
      .add("labels", json_table(labels.with(entry * kRowsPerEntry, kRowsPerEntry)))
      .text();
}

std::string problems_entry(db::Connection& index, std::int64_t entry) {
  db::Statement& problems = index.cached(R"(
    SELECT severity, code, location, run, message FROM ranked_problems
    WHERE number >= ?1 AND number < ?1 + ?2 ORDER BY number)");
  return json_table(problems.with(entry * kRowsPerEntry, kRowsPerEntry));
}

std::string checkpoints_entry(db::Connection& index, std::int64_t run) {
  db::Statement& checkpoints = index.cached(R"(
    SELECT ltrim(substr(c.checkpoint, length(k.run) + 1), '/') AS name, CAST(c.step AS TEXT) AS step, c.status,
           c.is_latest, c.checkpoint = k.model AS is_model, c.saved_at, c.save_seconds, c.file_count, c.file_bytes,
           (SELECT 1 FROM temp.reclaimable AS x WHERE x.run = k.run AND x.checkpoint = c.checkpoint) AS is_reclaimable
    FROM ranked_runs AS k CROSS JOIN checkpoints AS c USING (run)
    WHERE k.number = ?1 ORDER BY c.step DESC, c.saved_at DESC, c.checkpoint LIMIT ?2)");
  db::Statement& items = index.cached(R"(
    SELECT i.name, i.format, i.tensor_count, t.number AS tree, count(*) OVER () AS total
    FROM ranked_runs AS k CROSS JOIN items AS i ON i.checkpoint = k.model LEFT JOIN ranked_trees AS t USING (tree_id)
    WHERE k.number = ?1 ORDER BY i.min_param_count DESC, i.name LIMIT ?2)");
  return JsonObject()
      .add("checkpoints", json_table(checkpoints.with(run, kMostCheckpoints)))
      .add("items", json_table(items.with(run, kMostItems)))
      .text();
}

std::string documents_entry(db::Connection& index, std::int64_t run) {
  db::Statement& documents = index.cached(R"(
    SELECT d.name, iif(length(d.json) <= ?3, d.json, NULL) AS json, d.checkpoint IS NULL AS is_own,
           count(*) OVER () AS total
    FROM ranked_runs AS k CROSS JOIN documents AS d USING (run)
    WHERE k.number = ?1 AND (d.checkpoint IS NULL OR d.checkpoint = k.model) ORDER BY is_own DESC, d.name LIMIT ?2)");
  return json_table(documents.with(run, kMostDocuments, kMostDocumentCharacters));
}

std::string metrics_entry(db::Connection& index, std::int64_t run) {
  db::Statement& path = index.cached("SELECT run FROM ranked_runs WHERE number = ?").with(run);
  path.step();
  return metrics_json(index, path.text(0));
}

std::string tree_entry(db::Connection& index, std::int64_t tree) {
  db::Statement& tensors = index.cached(R"(
    SELECT path, role, dtype, shape, elements, min_elements, logical_bytes, partition_spec FROM tree_tensors
    WHERE tree_id = (SELECT tree_id FROM ranked_trees WHERE number = ?1) ORDER BY position LIMIT ?2)");
  return json_table(tensors.with(tree, kMostTensors));
}

std::int64_t rows_in(db::Connection& index, const std::string& table) {
  return index.prepare("SELECT count(*) FROM " + table).integer_for().value_or(0);
}

std::int64_t entries_for(std::int64_t rows) { return (rows + kRowsPerEntry - 1) / kRowsPerEntry; }

}  // namespace

void add_details(JsonObject& data, db::Connection& index, const History& history, bool with_documents,
                 std::size_t most_bytes) {
  index.execute(kRankings);
  for (const auto& [run, bytes] : history.growth_by_run) {
    index.cached("UPDATE ranked_runs SET growth = ? WHERE run = ?").run(bytes, run);
  }

  // Each list may take a share of the bytes that the earlier lists have left.
  std::size_t left = most_bytes;
  const auto add = [&](std::string_view name, std::size_t percent, std::int64_t count, auto entry) {
    const PackedList list = pack_list(left * percent / 100, count, [&](std::int64_t i) { return entry(index, i); });
    left -= std::min(left, list.json.size());
    data.add(name, list.json);
    return list.count;
  };
  const std::int64_t all_runs = rows_in(index, "ranked_runs");
  const std::int64_t runs = std::min(all_runs, kRowsPerEntry * add("runs", 45, entries_for(all_runs), runs_entry));
  add("problems", 15, entries_for(rows_in(index, "ranked_problems")), problems_entry);
  const std::int64_t opened = add("checkpoints", 55, runs, checkpoints_entry);
  add("metrics", 50, opened, metrics_entry);
  add("documents", 35, with_documents ? opened : 0, documents_entry);
  const std::int64_t trees = rows_in(index, "ranked_trees");
  data.add("tree_count", std::to_string(trees));
  add("trees", 100, trees, tree_entry);
}

}  // namespace ckptdb::report
