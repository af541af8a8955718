#include "db/update/findings.h"

#include <algorithm>
#include <map>
#include <string>
#include <tuple>
#include <vector>

#include "db/experiments/experiments.h"
#include "db/update/deletions.h"
#include "db/update/pointers.h"
#include "db/update/run_facts.h"
#include "db/values/stored_values.h"
#include "model/health/findings.h"
#include "model/problem_codes.h"
#include "util/clock.h"
#include "util/utf8.h"

namespace ckptdb::db {
namespace {

Amount id_of(const model::CheckpointFacts* checkpoint) {
  return checkpoint != nullptr ? Amount(checkpoint->id) : std::nullopt;
}

// Replaces the findings of one run, or those of no run. A fault that was already known keeps its time.
class FindingWriter {
 public:
  FindingWriter(Connection& index, Amount run_id, std::int64_t seen_at)
      : index_(index), run_id_(run_id), seen_at_(seen_at) {
    Statement& select = index.cached(R"(
      SELECT code, location, subject, first_seen_at FROM _finding WHERE run_id IS ? AND expires_at IS NULL)");
    for (select.with(run_id); select.step();) {
      known_.try_emplace({std::string(select.text(0)), select.path(1), select.path(2)}, select.integer(3));
    }
    if (known_.empty()) return;
    index.cached("UPDATE _finding SET is_current = 0 WHERE run_id IS ? AND expires_at IS NULL").run(run_id);
  }

  void add(const model::RunFinding& finding, const std::optional<std::string>& experiment = std::nullopt) {
    const model::Problem& problem = finding.problem;
    const std::string code(to_string(problem.code));
    const auto known = known_.find({code, problem.location, finding.subject});
    index_
        .cached(R"(
      INSERT INTO _finding (run_id, experiment, checkpoint_id, last_good_id, severity, code, location, subject, message,
                            first_seen_at)
      VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?))")
        .run(run_id_, experiment, id_of(finding.checkpoint), id_of(finding.last_good), to_string(problem.severity),
             code, Path{problem.location}, Path{finding.subject}, valid_utf8(problem.message),
             known != known_.end() ? known->second : seen_at_);
  }

  // An unreadable checkpoint may still have its earlier faults, so their rows stay until it can be read again.
  void drop_old_rows() {
    if (known_.empty()) return;
    index_
        .cached(R"(
      DELETE FROM _finding AS old WHERE run_id IS ?1 AND NOT is_current AND (
        NOT EXISTS (SELECT 1 FROM _checkpoint WHERE id = old.checkpoint_id AND status = 'unreadable')
        OR (code, location, subject) IN (SELECT code, location, subject FROM _finding WHERE run_id IS ?1 AND is_current)))")
        .run(run_id_);
  }

 private:
  Connection& index_;
  Amount run_id_;
  std::int64_t seen_at_;
  std::map<std::tuple<std::string, std::string, std::string>, std::int64_t> known_;
};

void store_verdict(Connection& index, std::int64_t run_id, const model::RunFacts& run,
                   const model::RunVerdict& verdict) {
  index
      .cached(R"(
    UPDATE _checkpoint SET not_good_because = NULL, is_latest = 0, step_is_confirmed = 0, resume_place = NULL
    WHERE run_id = ? AND (not_good_because IS NOT NULL OR is_latest OR step_is_confirmed OR resume_place))")
      .run(run_id);
  for (const model::CheckpointFacts& checkpoint : run.checkpoints) {
    if (verdict.is_latest(checkpoint))
      index.cached("UPDATE _checkpoint SET is_latest = 1 WHERE id = ?").run(checkpoint.id);
    if (!checkpoint.why_step_is_confirmed.empty())
      index.cached("UPDATE _checkpoint SET step_is_confirmed = 1 WHERE id = ?").run(checkpoint.id);
    if (const std::optional<std::string> reason = verdict.why_not_good(checkpoint)) {
      index.cached("UPDATE _checkpoint SET not_good_because = ? WHERE id = ?").run(valid_utf8(*reason), checkpoint.id);
    }
  }
  for (const auto& [checkpoint, place] : verdict.places_out_of_step())
    index.cached("UPDATE _checkpoint SET resume_place = ? WHERE id = ?").run(place, checkpoint->id);
  index.cached("UPDATE _run SET latest_id = ?, last_good_id = ?, is_stale = 0, is_judged = 1 WHERE id = ?")
      .run(id_of(verdict.latest()), id_of(verdict.last_good()), run_id);
}

// An unfinished save becomes abandoned just by getting old, so its run is judged at every update.
std::vector<std::pair<std::int64_t, std::string>> runs_to_judge(Connection& index) {
  Statement select = index.prepare(R"(
    SELECT id, path FROM _run WHERE is_stale OR NOT is_judged
      OR id IN (SELECT run_id FROM _finding WHERE code IN ('save_in_progress', 'abandoned_save', 'still_changing')))");
  std::vector<std::pair<std::int64_t, std::string>> runs;
  while (select.step()) runs.emplace_back(select.integer(0), select.path(1));
  return runs;
}

// Returns false if no run had to be judged.
bool judge_runs(Connection& index, std::int64_t seen_at) {
  RunFactsLoader loader(index);
  const std::vector<std::pair<std::int64_t, std::string>> runs = runs_to_judge(index);
  for (const auto& [id, location] : runs) {
    const model::RunFacts run = loader.load(location);
    const model::RunVerdict verdict(run);
    store_verdict(index, id, run, verdict);
    FindingWriter writer(index, id, seen_at);
    for (const model::RunFinding& finding : model::findings_of(run, verdict)) writer.add(finding);
    writer.drop_old_rows();
  }
  return !runs.empty();
}

// These are the problems of the crawl, those of experiments' configs and logs, and pointers that lost their targets.
void copy_problems_outside_runs(Connection& index, std::int64_t seen_at) {
  FindingWriter writer(index, std::nullopt, seen_at);
  Statement select = index.prepare(R"(
    SELECT location, severity, code, message, (
      SELECT e.path FROM _reading AS g CROSS JOIN _experiment AS e WHERE g.id = -run_id AND e.path = coalesce(
        (SELECT claimed FROM _log_link WHERE reading_id = g.id AND path = location),
        (SELECT path FROM _experiment WHERE path <= g.path AND instr(g.path || '/', path || '/') = 1 ORDER BY path DESC LIMIT 1)))
    FROM _problem WHERE checkpoint_id IS NULL AND coalesce(run_id, -1) < 0)");
  while (select.step()) writer.add({problem_in(select, 0)}, select.optional_text(4));
  for (const LostTarget& lost : lost_targets(index))
    writer.add({lost.problem, nullptr, nullptr, lost.target}, lost.experiment);
  writer.drop_old_rows();
}

}  // namespace

void refresh_findings(Connection& index, std::int64_t seen_at) {
  // A time in the future came from a wrong clock, and would make its finding look new every day.
  index.execute("UPDATE _finding SET first_seen_at = ?1 WHERE first_seen_at > ?2", seen_at,
                std::max(seen_at, unix_seconds()));
  refresh_experiments(index);
  const bool have_runs_changed = judge_runs(index, seen_at);
  finish_experiments(index);
  refresh_pointers(index, have_runs_changed);
  copy_problems_outside_runs(index, seen_at);
  drop_outdated_deletions(index, seen_at);
}

}  // namespace ckptdb::db
