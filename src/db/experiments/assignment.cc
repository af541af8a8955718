#include <map>
#include <set>
#include <string>

#include "db/experiments/experiments.h"
#include "model/frameworks.h"
#include "model/words.h"
#include "util/location.h"

namespace ckptdb::db {
namespace {

using Paths = std::set<std::string, std::less<>>;

void mark_stale(Connection& index, std::string_view experiment) {
  index.cached("INSERT OR IGNORE INTO stale_experiment VALUES (?)").run(Path{experiment});
}

// A run's experiment depends on the runs and folders around it, so all runs are looked at. Returns the experiments.
Paths assign_runs(Connection& index, const model::Places& places) {
  std::map<std::int64_t, model::RootOptions> options;
  for (Statement root = index.prepare("SELECT id, options FROM _root"); root.step();)
    options.emplace(root.integer(0), model::decode_options(root.path(1)));
  Paths experiments;
  std::vector<std::pair<std::int64_t, std::string>> changed;
  Statement run = index.prepare(R"(
    SELECT r.id, r.path, r.experiment, t.id, t.path, r.path IN _stale_place FROM _run AS r CROSS JOIN _root AS t ON t.id = r.root_id)");
  while (run.step()) {
    const std::string experiment = places.home_of(run.path(1), run.path(4), options[run.integer(3)]).experiment;
    if (experiment != run.path(2) || run.integer(5) != 0) changed.emplace_back(run.integer(0), experiment);
    if (experiment != run.path(2) && !run.is_null(2)) mark_stale(index, run.path(2));
    experiments.insert(experiment);
  }
  for (const auto& [id, experiment] : changed) {
    mark_stale(index, experiment);
    index.execute_cached(R"(
      INSERT OR IGNORE INTO stale_experiment SELECT experiment FROM _checkpoint WHERE run_id = ?1 AND experiment = path;
      UPDATE _run SET experiment = ?2 WHERE id = ?1 AND experiment IS NOT ?2;
      UPDATE _checkpoint SET experiment = ?2 WHERE run_id = ?1 AND experiment IS NOT ?2 AND experiment IS NOT path)",
                         id, Path{experiment});
  }
  return experiments;
}

// A directory with a final model is a checkpoint of the folder above it. If it also holds its job's steps or logs, or
// the Trainer saved it where no steps lie, it is its own experiment.
void assign_final_models(Connection& index, const model::Places& places, const Paths& experiments) {
  std::vector<std::pair<std::int64_t, std::string>> changed;
  Statement row = index.prepare(R"(
    SELECT c.id, c.path, c.experiment, r.experiment, framework IS 'transformers' AND EXISTS (
        SELECT 1 FROM _document WHERE run_id = r.id AND checkpoint_id = c.id AND name IN (?, ?))
      AND NOT EXISTS (SELECT 1 FROM _checkpoint WHERE run_id = r.id AND step NOT NULL AND step_is_certain), step_is_certain
    FROM _checkpoint AS c CROSS JOIN _run AS r ON r.id = c.run_id WHERE NOT step_is_certain OR c.experiment = c.path)");
  for (row.with(model::kTrainerArguments, model::kTrainerState); row.step();) {
    const std::string location = row.path(1);
    const bool is_of_its_run =
        words::kChosenStep.has_word_of(name_of(location)) && places.at(parent_of(location)).configs;
    const bool is_own =
        row.integer(5) == 0 && (experiments.contains(location) || places.has_any_log_within(location) ||
                                (row.integer(4) != 0 && !is_of_its_run && !places.has_logs(row.path(3))));
    const std::string experiment = is_own ? location : row.path(3);
    if (experiment == row.path(2)) continue;
    mark_stale(index, row.path(2));
    mark_stale(index, experiment);
    changed.emplace_back(row.integer(0), experiment);
  }
  for (const auto& [id, experiment] : changed)
    index.cached("UPDATE _checkpoint SET experiment = ? WHERE id = ?").run(Path{experiment}, id);
}

// A changed folder belongs to the nearest experiment at or above it. A final model that is gone was one itself.
void mark_experiments_around_stale_places(Connection& index) {
  Statement& exists = index.cached("SELECT 1 FROM _experiment WHERE path = ?");
  for (Statement place = index.prepare("SELECT path FROM _stale_place"); place.step();) {
    const std::string path = place.path(0);
    index
        .cached(R"(
      INSERT OR IGNORE INTO stale_experiment SELECT path FROM _experiment AS e
      WHERE path > ?1 || '/' AND path < ?1 || '0' AND NOT EXISTS (SELECT 1 FROM _checkpoint WHERE experiment = e.path))")
        .run(Path{path});
    for (std::string_view above = path;; above = parent_of(above)) {
      const bool is_experiment = exists.integer_for(Path{above}).has_value();
      if (is_experiment) mark_stale(index, above);
      if (is_experiment || is_top(above) ||
          index.cached("SELECT 1 FROM stale_experiment WHERE path = ?").integer_for(Path{above}))
        break;
    }
  }
}

}  // namespace

void assign_experiments(Connection& index) {
  const model::Places places = load_places(index);
  assign_final_models(index, places, assign_runs(index, places));
  mark_experiments_around_stale_places(index);
}

void make_experiment_rows(Connection& index) {
  index.execute(R"(
    DELETE FROM _experiment WHERE path IN stale_experiment;
    INSERT INTO _experiment (path, root_id, owner, checkpoint_count, file_bytes, first_saved_at, last_saved_at)
    SELECT c.experiment, min(c.root_id), min(iif(c.path = c.experiment, c.owner, r.owner)), count(*), checked_sum(c.file_bytes),
           min(c.saved_at), max(c.saved_at)
    FROM _checkpoint AS c CROSS JOIN _run AS r ON r.id = c.run_id WHERE c.experiment IN stale_experiment GROUP BY c.experiment;
    UPDATE _run SET is_judged = 0 WHERE is_judged AND experiment IN stale_experiment)");
}

}  // namespace ckptdb::db
