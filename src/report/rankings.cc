#include "report/rankings.h"

#include "analysis/space/space.h"
#include "db/update/history.h"
#include "model/words.h"
#include "report/changes.h"
#include "report/json_text.h"

namespace ckptdb::report {
namespace {

// An experiment's last good checkpoint is that of its runs with the highest step, or else one with no step. Series of
// different runs of one experiment are told apart by the run's name.
constexpr std::string_view kExperimentTables = R"(
  CREATE TEMP TABLE ranked_experiments (
    number INTEGER PRIMARY KEY, experiment TEXT UNIQUE, bytes, other_bytes, is_lower_bound, latest_checkpoint, run_count,
    last_good, last_good_step, errors DEFAULT 0, warnings DEFAULT 0, growth DEFAULT 0, growth_since, unseen_since);
  INSERT INTO ranked_experiments (number, experiment, bytes, other_bytes, is_lower_bound, latest_checkpoint)
  SELECT row_number() OVER (ORDER BY experiment NOT IN (SELECT experiment FROM checkpoints WHERE non_finite_count > 0),
                            s.bytes DESC, experiment) - 1, s.*, e.latest_checkpoint
  FROM experiment_sizes AS s CROSS JOIN experiments AS e USING (experiment);

  UPDATE ranked_experiments AS k SET (run_count, last_good, last_good_step) = (r.run_count, r.checkpoint, r.step)
  FROM (SELECT experiment, count(*) AS run_count, checkpoint, step, max(coalesce(step, -1 - (checkpoint IS NULL)))
        FROM (SELECT experiment, last_good_checkpoint AS checkpoint,
                     (SELECT step FROM checkpoints WHERE checkpoint = last_good_checkpoint) AS step FROM runs)
        GROUP BY experiment) AS r
  WHERE k.experiment = r.experiment;
  UPDATE ranked_experiments AS k SET last_good = (SELECT checkpoint FROM checkpoints WHERE checkpoint = k.experiment AND is_good)
  WHERE last_good IS NULL;

  UPDATE ranked_experiments AS k SET (errors, warnings) = (f.errors, f.warnings)
  FROM (SELECT experiment, sum(severity = 'error') AS errors, sum(severity = 'warning') AS warnings
        FROM findings GROUP BY experiment) AS f
  WHERE k.experiment = f.experiment;

  CREATE TEMP TABLE listed AS
  SELECT k.number, c.checkpoint_id, c.checkpoint, c.run, c.owner, c.step, c.status, c.is_good, c.is_latest, c.saved_at,
         c.tensor_count, c.param_count, c.min_param_count, c.file_bytes, c.scrubbed_at IS NOT NULL AS is_scrubbed,
         c.checkpoint IN (SELECT checkpoint FROM pointers WHERE kind = 'best' AND checkpoint NOT NULL) AS is_best,
         ltrim(substr(c.checkpoint, length(k.experiment) + 1), '/') AS name,
         trim(iif(k.run_count > 1, substr(c.run, length(k.experiment) + 1) || '/', '') || c.series, '/') AS series,
         c.file_bytes IS NULL OR c.checkpoint_id IN (SELECT checkpoint_id FROM gaps WHERE checkpoint_id) AS is_lower_bound
  FROM checkpoints AS c CROSS JOIN ranked_experiments AS k USING (experiment);
  CREATE INDEX temp.listed_by_number ON listed (number, step))";

// A series' model is its latest checkpoint, or if none is complete, the last that has any tensors. An experiment's
// first model gives its parameter count, so one with weights comes before one with only optimizer state.
constexpr std::string_view kModelTables = R"(
  CREATE TEMP TABLE models AS
  SELECT l.*, count(*) OVER (PARTITION BY number) AS total,
         row_number() OVER (PARTITION BY number ORDER BY l.min_param_count > 0 DESC,
                            l.checkpoint IS k.latest_checkpoint DESC, l.step DESC, l.min_param_count DESC, l.series) AS place
  FROM (SELECT *, count(*) OVER same AS checkpoints, total(file_bytes) OVER same AS bytes,
               max(is_lower_bound) OVER same AS has_gap, max(iif(is_good, step, NULL)) OVER same AS last_good_step,
               row_number() OVER (same ORDER BY is_latest DESC, tensor_count > 0 DESC, step DESC, saved_at DESC) AS choice
        FROM listed WINDOW same AS (PARTITION BY number, series)) AS l
  JOIN ranked_experiments AS k USING (number) WHERE l.choice = 1;
  DELETE FROM models WHERE place > ?1;
  CREATE INDEX temp.models_by_number ON models (number, place);

  CREATE TEMP TABLE ranked_trees (number INTEGER PRIMARY KEY, tree_id INTEGER UNIQUE);
  INSERT INTO ranked_trees
  SELECT row_number() OVER (ORDER BY min(m.number), i.tree_id) - 1, i.tree_id
  FROM models AS m CROSS JOIN items AS i USING (checkpoint_id) WHERE i.tree_id IS NOT NULL GROUP BY i.tree_id)";

// Among errors, those that hide a whole root come first, and then those that say where to resume.
// A place that could not be read is a folder of unknown size.
constexpr std::string_view kOtherTables = R"(
  CREATE TEMP TABLE ranked_findings (number INTEGER PRIMARY KEY, severity, code, location, run, experiment, last_good,
                                     message, first_seen_at);
  INSERT INTO ranked_findings
  SELECT row_number() OVER (ORDER BY severity != 'error', severity != 'warning', location IS NOT coalesce(root, location),
                            first_seen_at DESC, last_good IS NULL, location, code) - 1,
         severity, code, location, run, experiment, last_good, message, first_seen_at
  FROM findings;

  CREATE TEMP TABLE ranked_folders (number INTEGER PRIMARY KEY, path, owner, files, bytes, is_lower_bound, labels);
  INSERT INTO ranked_folders
  SELECT row_number() OVER (ORDER BY is_lower_bound DESC, file_bytes DESC, folder) - 1, *, '{}'
  FROM (SELECT folder, owner, file_count, file_bytes, 0 AS is_lower_bound FROM folders
        UNION ALL SELECT DISTINCT location, NULL, 0, 0, 1 FROM gaps WHERE checkpoint_id IS NULL))";

constexpr std::int64_t kMostModels = 12;

// As in `du`, an experiment's size includes its logs and other files.
void measure_experiments(db::Connection& index) {
  index.execute("CREATE TEMP TABLE experiment_sizes (experiment TEXT, bytes, other_bytes, is_lower_bound)");
  const analysis::Space space = analysis::measure_space(index, {}, analysis::SpaceKey::parse("experiment"));
  for (const analysis::SpaceShare& share : space.shares) {
    if (!share.value) continue;
    index.cached("INSERT INTO experiment_sizes VALUES (?, ?, ?, ?)")
        .run(db::Path{*share.value}, share.file_bytes, share.other_bytes, share.is_lower_bound);
  }
}

void label_folders(db::Connection& index, const RootFinder& roots) {
  for (db::Statement select = index.prepare("SELECT number, path FROM ranked_folders"); select.step();) {
    const std::map<std::string, std::string> labels = roots.labels_of(select.text(1));
    if (labels.empty()) continue;
    JsonObject json;
    for (const auto& [name, value] : labels) json.add(name, json_of(value));
    index.cached("UPDATE ranked_folders SET labels = ? WHERE number = ?").run(json.text(), select.integer(0));
  }
}

// Each link between two experiments has a row under both. A job that is only queued has its config's path for a name.
void list_lineage(db::Connection& index) {
  index.execute(R"(
    CREATE TEMP TABLE links AS
    SELECT DISTINCT p.kind, p.name, p.experiment AS user, coalesce(p.experiment, p.source) AS user_path,
           c.experiment AS origin, coalesce(p.checkpoint, CAST(p.value AS TEXT)) AS location
    FROM pointers AS p LEFT JOIN checkpoints AS c USING (checkpoint)
    WHERE p.kind != 'best' AND c.experiment IS NOT p.experiment AND (p.kind = 'base' OR p.checkpoint NOT NULL))");
  std::vector<std::int64_t> origins;
  for (db::Statement select = index.prepare("SELECT rowid, name FROM links WHERE kind = 'other'"); select.step();) {
    const std::string_view key = select.text(1);
    if (words::kOrigin.has_word_of(key) || words::kHubOrigin.has(key)) origins.push_back(select.integer(0));
  }
  for (const std::int64_t row : origins) index.cached("UPDATE links SET kind = 'base' WHERE rowid = ?").run(row);
  index.execute(R"(
    CREATE TEMP TABLE lineage AS
    SELECT number, is_origin, min(kind) AS kind, name, location, other
    FROM (SELECT user AS experiment, 1 AS is_origin, kind, name, location, origin AS other FROM links
          UNION ALL SELECT origin, 0, kind, name, location, user_path FROM links)
    JOIN ranked_experiments USING (experiment) GROUP BY number, is_origin, location, other;
    CREATE INDEX temp.lineage_by_number ON lineage (number))");
}

// The rows of a root that cannot be read stay as its last good scan left them.
void mark_unseen(db::Connection& index) {
  const db::ScanTimes scans(index);
  db::Statement select = index.prepare(
      "SELECT experiment FROM root_states CROSS JOIN experiments USING (root) WHERE root_states.state = 'failed'");
  while (select.step()) {
    index.cached("UPDATE ranked_experiments SET unseen_since = ? WHERE experiment = ?")
        .run(scans.last_scan(select.path(0)), select.text(0));
  }
}

}  // namespace

void rank_for_page(db::Connection& index, const History& history, const RootFinder& roots) {
  measure_experiments(index);
  index.execute(kExperimentTables);
  index.execute(kModelTables, kMostModels);
  index.execute(kOtherTables);
  list_lineage(index);
  label_folders(index, roots);
  mark_unseen(index);
  for (const auto& [experiment, growth] : growth_by_experiment(index, history.change, roots)) {
    index.cached("UPDATE ranked_experiments SET growth = ?, growth_since = ? WHERE experiment = ?")
        .run(growth.bytes, growth.since, experiment);
  }
}

}  // namespace ckptdb::report
