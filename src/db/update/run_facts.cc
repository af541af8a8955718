#include "db/update/run_facts.h"

#include <fmt/format.h>

#include <algorithm>
#include <tuple>
#include <unordered_map>

#include "db/values/stored_values.h"
#include "model/frameworks.h"
#include "model/health/resume_order.h"
#include "model/health/run_facts.h"
#include "model/health/siblings.h"
#include "util/text.h"

namespace ckptdb::db {
namespace {

using FactsById = std::unordered_map<std::int64_t, model::CheckpointFacts*>;

void load_problems(Connection& index, std::int64_t run_id, const FactsById& by_id, model::RunFacts& run) {
  Statement& select = index.cached(R"(
    SELECT c.id, 0, location, severity, code, message
    FROM _checkpoint AS c CROSS JOIN _problem AS p ON p.checkpoint_id = c.id WHERE c.run_id = ?1
    UNION ALL SELECT c.id, 1, location, iif(code = 'values_in_doubt', 'warning', 'error'), code, message
    FROM _checkpoint AS c CROSS JOIN _value_fault AS f ON f.checkpoint_id = c.id WHERE c.run_id = ?1
    UNION ALL SELECT NULL, 0, location, severity, code, message FROM _problem WHERE checkpoint_id IS NULL AND run_id = ?1)");
  for (select.with(run_id); select.step();) {
    if (select.is_null(0)) {
      run.problems.push_back(problem_in(select, 2));
      continue;
    }
    model::CheckpointFacts& checkpoint = *by_id.at(select.integer(0));
    (select.integer(1) != 0 ? checkpoint.value_faults : checkpoint.problems).push_back(problem_in(select, 2));
  }
}

// Logged metrics are left out. They are samples of curves, and a curve knows whether it recovered between two steps.
void load_own_metrics(Connection& index, std::int64_t run_id, const FactsById& by_id, bool has_logged_divergence) {
  constexpr std::string_view kOwnMetrics =
      "_checkpoint AS c CROSS JOIN _metric AS m ON m.checkpoint_id = c.id WHERE c.run_id = ?1 AND m.log IS NULL";
  static const std::string bad = fmt::format("SELECT m.name FROM {} AND m.non_finite IS NOT NULL", kOwnMetrics);
  if (!has_logged_divergence && !index.cached(bad).integer_for(run_id)) return;
  Statement& select = index.cached(
      fmt::format("SELECT c.id, m.name, m.value, m.non_finite FROM {} AND (m.name LIKE '%loss%' OR m.name IN ({}))",
                  kOwnMetrics, bad));
  for (select.with(run_id); select.step();) {
    by_id.at(select.integer(0))->metrics.emplace(select.text(1), metric_in(select, 2));
  }
}

// A tracker may lie in the run, or in the experiment above its `checkpoints`.
std::vector<model::Mention> load_trackers(Connection& index, std::int64_t run_id) {
  std::vector<model::Mention> trackers;
  Statement& row = index.cached(R"(
    SELECT source, value, kind, written_at FROM _mention WHERE owner = 1 AND holder = ?1 AND kind >= ?2
    UNION ALL
    SELECT source, value, kind, written_at FROM _run AS r CROSS JOIN _folder AS f ON f.path = r.experiment AND f.path != r.path
    CROSS JOIN _mention AS m ON m.owner = 3 AND holder = f.id WHERE r.id = ?1 AND kind = ?2)");
  for (row.with(run_id, static_cast<int>(model::MentionKind::tracker)); row.step();)
    trackers.push_back({row.path(0), "", row.path(1), static_cast<model::MentionKind>(row.integer(2)), row.amount(3)});
  return trackers;
}

std::optional<model::LoggedDivergence> load_logged_divergence(Connection& index, std::string_view experiment) {
  Statement& select = index.cached(R"(
    SELECT name, diverged_step, last_step, written_at FROM _experiment AS e CROSS JOIN _curve ON experiment_id = e.id
    WHERE e.path = ? AND diverged_step IS NOT NULL ORDER BY diverged_step, name)");
  if (!select.with(experiment).step()) return std::nullopt;
  const std::int64_t step = select.integer(1);
  const std::int64_t last_step = select.integer(2);
  const Amount written_at = select.amount(3);
  std::string description = fmt::format("The logged {} has been NaN or infinite since step {}", select.text(0), step);
  int others = 0;
  while (select.step()) ++others;
  if (others > 0) description += fmt::format(", and {} more {} not finite", others, others > 1 ? "are" : "is");
  Statement& epochs =
      index.cached("SELECT max(value) FROM curve_points WHERE experiment = ? AND name = 'epoch' AND step <= ?");
  epochs.with(experiment, step).step();
  const std::optional<double> epoch = epochs.real(0);
  epochs.reset();
  return model::LoggedDivergence{step, description + ".", last_step, written_at, epoch};
}

}  // namespace

model::RunFacts RunFactsLoader::load(std::string_view run) {
  model::RunFacts facts{.location = std::string(run)};
  Statement& select = index_.cached("SELECT id, coalesce(experiment, path) FROM _run WHERE path = ?");
  if (!select.with(Path{run}).step()) return facts;
  const std::int64_t run_id = select.integer(0);
  facts.logged = load_logged_divergence(index_, select.text(1));
  select.reset();

  facts.checkpoints = load_checkpoints(run_id);
  FactsById by_id;
  for (model::CheckpointFacts& checkpoint : facts.checkpoints) by_id.emplace(checkpoint.id, &checkpoint);
  load_problems(index_, run_id, by_id, facts);
  load_own_metrics(index_, run_id, by_id, facts.logged.has_value());
  facts.trackers = load_trackers(index_, run_id);
  model::add_evidence_of_siblings(facts);
  return facts;
}

std::vector<model::CheckpointFacts> RunFactsLoader::load_checkpoints(std::int64_t run_id) {
  Statement& select = index_.cached(R"(
    SELECT id, path, series, step, status, coalesce(saved_at, first_seen_at), file_bytes, min_param_count > 0,
           (SELECT scrubbed_at IS NOT NULL FROM _value_total WHERE checkpoint_id = c.id), step_is_certain,
           global_step, epoch, updates, step_unit, epoch_in_name, step_is_doubted, has_optimizer, is_committed, framework,
           architecture, parts, param_tensors, optimizer_tensors, first_item_ns / 1000000000,
           (last_item_ns - first_item_ns) / 1000000000
    FROM _checkpoint AS c WHERE run_id = ?)");
  std::vector<model::CheckpointFacts> checkpoints;
  for (select.with(run_id); select.step();) {
    checkpoints.push_back({.id = select.integer(0),
                           .location = select.path(1),
                           .series = std::string(select.text(2)),
                           .step = select.amount(3),
                           .step_is_certain = select.integer(9) != 0,
                           .status = status_named(select.text(4)),
                           .written_at = select.integer(5),
                           .file_bytes = select.integer(6),
                           .has_weights = select.integer(7) != 0,
                           .is_scrubbed = select.integer(8) != 0,
                           .counters = {select.amount(10), select.real(11), select.amount(12)},
                           .step_unit = model::step_unit_named(select.text(13)),
                           .epoch_in_name = select.amount(14),
                           .step_is_doubted = select.integer(15) != 0,
                           .has_optimizer = select.integer(16) != 0,
                           .is_committed = select.integer(17) != 0,
                           .needs_its_commit = model::kNeedsItsCommit.has(select.text(18)),
                           .architecture = select.optional_text(19),
                           .param_tensors = select.integer(21),
                           .optimizer_tensors = select.integer(22),
                           .has_late_item = model::is_long_pause(select.integer(24), select.integer(6)),
                           .items_written_at = select.amount(23)});
    for (const std::string_view part : split(select.text(20), '\n')) {
      if (!part.empty()) checkpoints.back().parts.emplace_back(part);
    }
    checkpoints.back().is_abandoned = is_abandoned(checkpoints.back());
  }
  const auto place = [](const model::CheckpointFacts& one) {
    return std::tie(one.series, one.epoch_in_name, one.step, one.written_at, one.location);
  };
  if (!std::ranges::is_sorted(checkpoints, {}, place)) std::ranges::sort(checkpoints, {}, place);
  return checkpoints;
}

bool RunFactsLoader::is_abandoned(const model::CheckpointFacts& checkpoint) {
  if (!scans_) scans_.emplace(index_);
  const Amount seen_at = scans_->last_scan(checkpoint.location);
  return seen_at && model::is_abandoned(checkpoint.written_at, *seen_at);
}

}  // namespace ckptdb::db
