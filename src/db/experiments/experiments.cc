#include "db/experiments/experiments.h"

#include <map>
#include <string>
#include <utility>
#include <vector>

#include "db/update/history.h"
#include "db/update/run_facts.h"
#include "model/health/resume_order.h"
#include "util/clock.h"
#include "util/location.h"

namespace ckptdb::db {
namespace {

constexpr std::string_view kEmptyStaleExperiments =
    "CREATE TEMP TABLE IF NOT EXISTS stale_experiment (path TEXT PRIMARY KEY); DELETE FROM stale_experiment";

void assess_stale_experiments(Connection& index, ExperimentLoader& loader) {
  std::vector<std::pair<std::int64_t, std::string>> stale;
  for (Statement row = index.prepare("SELECT id, path FROM _experiment WHERE path IN stale_experiment"); row.step();)
    stale.emplace_back(row.integer(0), row.path(1));
  for (const auto& [id, location] : stale) store_assessment(index, id, Assessment(index, loader, location));
}

// An unread log may show a divergence, so `reclaim` holds back in the experiment that it was or may be linked to.
void note_unread_logs(Connection& index, const model::Neighbours& neighbours) {
  index.execute(R"(
    UPDATE _experiment SET has_unread_logs = NOT has_unread_logs WHERE has_unread_logs != path IN (
      SELECT claimed FROM _reading AS g CROSS JOIN _log_link ON reading_id = g.id WHERE fingerprint IS NULL AND kind NOT NULL AND claimed NOT NULL))");
  for (Statement row = index.prepare("SELECT path FROM _reading WHERE fingerprint IS NULL AND subject = 'logs'");
       row.step();)
    index.cached("UPDATE _experiment SET has_unread_logs = 1 WHERE path = ?").run(Path{neighbours.around(row.path(0))});
}

// A job's silence shows only in a scan that starts after it should have written again.
void end_training_that_fell_silent(Connection& index) {
  std::optional<ScanTimes> scans;
  std::vector<std::int64_t> silent;
  for (Statement row = index.prepare("SELECT id, path, active_until FROM _experiment WHERE active_until NOT NULL");
       row.step();) {
    if (!scans) scans.emplace(index);
    // A root may be one checkpoint, whose experiment then lies above all that was scanned.
    if (scans->last_scan(row.path(1)).value_or(unix_seconds()) > row.integer(2)) silent.push_back(row.integer(0));
  }
  for (const std::int64_t id : silent) index.cached("UPDATE _experiment SET active_until = NULL WHERE id = ?").run(id);
}

// An experiment may have saves both in its own directory and in `checkpoints/`. They are ranked together.
void choose_latest_checkpoints(Connection& index) {
  index.execute_cached(R"(
    UPDATE _experiment SET latest_id = (
      SELECT iif(count(latest_id) = 1, max(latest_id), NULL) FROM _run WHERE experiment = _experiment.path)
    WHERE path IN stale_experiment)");
  std::map<std::int64_t, std::vector<model::RunFacts>> runs_by_experiment;
  RunFactsLoader loader(index);
  Statement& row = index.cached(R"(
    SELECT e.id, r.path FROM _experiment AS e CROSS JOIN _run AS r ON r.experiment = e.path
    WHERE e.path IN stale_experiment AND e.latest_id IS NULL AND r.latest_id IS NOT NULL)");
  for (row.with(); row.step();) runs_by_experiment[row.integer(0)].push_back(loader.load(row.path(1)));
  for (const auto& [id, runs] : runs_by_experiment) {
    std::vector<const model::CheckpointFacts*> all;
    for (const model::RunFacts& run : runs) {
      for (const model::CheckpointFacts& checkpoint : run.checkpoints) all.push_back(&checkpoint);
    }
    const model::CheckpointFacts* latest = model::first_complete(model::in_resume_order(std::move(all)));
    index.cached("UPDATE _experiment SET latest_id = ? WHERE id = ?").run(latest->id, id);
  }
  index.execute_cached(R"(
    UPDATE _experiment SET latest_id = (SELECT id FROM _checkpoint WHERE path = _experiment.path AND status = 'complete')
    WHERE path IN stale_experiment AND latest_id IS NULL)");
}

void add_documents_that_are_configs(Connection& index) {
  Statement& documents = index.cached(R"(
    SELECT e.id, e.path, r.path, d.name, d.json_id FROM _experiment AS e
    CROSS JOIN _run AS r ON r.experiment = e.path CROSS JOIN _document AS d ON d.run_id = r.id AND d.checkpoint_id = 0
    WHERE e.path IN stale_experiment AND NOT (d.name GLOB '*.json' AND NOT instr(d.name, '/') AND EXISTS (
      SELECT 1 FROM _reading AS g CROSS JOIN _config_file AS f ON f.reading_id = g.id AND f.name = d.name WHERE g.path = r.path))
    UNION ALL
    SELECT e.id, e.path, c.path, d.name, d.json_id FROM _experiment AS e
    CROSS JOIN _checkpoint AS c ON c.id = e.latest_id CROSS JOIN _document AS d ON d.run_id = c.run_id AND d.checkpoint_id = c.id
    WHERE e.path IN stale_experiment)");
  for (documents.with(); documents.step();) {
    if (!model::names_a_config(documents.text(3))) continue;
    const std::string location = child_of(documents.text(2), documents.text(3));
    index.cached("INSERT OR IGNORE INTO _config VALUES (?, ?, ?)")
        .run(documents.integer(0), relative_to(location, documents.text(1)), documents.integer(4));
  }
}

void add_missing_settings(Connection& index) {
  Statement& configs = index.cached(R"(
    SELECT j.id, j.json FROM _json AS j WHERE j.id IN (
      SELECT f.json_id FROM _experiment AS e CROSS JOIN _config AS f ON f.experiment_id = e.id
      WHERE e.path IN stale_experiment AND NOT EXISTS (SELECT 1 FROM _setting WHERE json_id = f.json_id)))");
  Statement& insert = index.cached("INSERT OR REPLACE INTO _setting VALUES (?, ?, ?)");
  for (configs.with(); configs.step();) {
    const Result<json::Document> config = json::Document::parse(configs.text(1));
    if (!config) continue;
    for_each_setting(config->root(), [&](const std::string& name, json::Value value) {
      insert.with(configs.integer(0), Borrowed{name}).bind_value(3, setting_value(value));
      insert.finish();
    });
  }
}

}  // namespace

void refresh_experiments(Connection& index) {
  index.execute_cached(kEmptyStaleExperiments);
  if (index.prepare("SELECT 1 FROM _stale_place").integer_for()) {
    assign_experiments(index);
    make_experiment_rows(index);
    ExperimentLoader loader(index);
    const model::Neighbours neighbours = load_neighbours(index);
    link_logs(index, loader, neighbours);
    // Linking has added the experiments that gained or lost a log.
    const std::int64_t changes_before = index.total_changes();
    index.execute(
        "INSERT OR IGNORE INTO stale_experiment SELECT path FROM _stale_place WHERE path IN (SELECT path FROM "
        "_experiment)");
    if (index.total_changes() != changes_before) make_experiment_rows(index);
    assess_stale_experiments(index, loader);
    note_unread_logs(index, neighbours);
    // A run's JSON config is also one of its documents, and its fault is reported once.
    index.execute(R"(
      DELETE FROM _problem WHERE checkpoint_id IS NULL AND run_id < 0 AND location GLOB '*.json' AND location IN (
        SELECT location FROM _problem WHERE checkpoint_id NOT NULL OR run_id > 0);
      DELETE FROM _stale_place)");
  }
  end_training_that_fell_silent(index);
}

void finish_experiments(Connection& index) {
  index.execute_cached(kEmptyStaleExperiments);
  index.execute_cached("INSERT INTO stale_experiment SELECT path FROM _experiment WHERE latest_id IS NULL");
  choose_latest_checkpoints(index);
  add_documents_that_are_configs(index);
  add_missing_settings(index);
}

}  // namespace ckptdb::db
