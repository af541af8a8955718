#include "analysis/latest/explain_experiment.h"

#include <fmt/format.h>

#include <algorithm>
#include <memory>

#include "analysis/common/root_storage.h"
#include "analysis/latest/scratch_index.h"
#include "checkpoint/experiment/files.h"
#include "db/experiments/experiments.h"
#include "model/words.h"
#include "util/human.h"
#include "util/location.h"

namespace ckptdb::analysis {
namespace {

// Any directory above a run may be huge, so only a small project is scanned, and of that only its logs and saves.
constexpr int kLevelsToProject = 3;
constexpr std::size_t kMostRunsBeside = 200;

std::optional<std::string> experiment_in(db::Connection& index, const ExplainedRun& subject) {
  db::Statement row = index.prepare(R"(
    SELECT experiment FROM checkpoints WHERE checkpoint = ?2 UNION ALL
    SELECT experiment FROM runs JOIN experiments USING (experiment) WHERE run = ?1 AND ?2 = '')");
  return row.with(db::Path{subject.run}, db::Path{subject.checkpoint}).step() ? std::optional(row.path(0))
                                                                              : std::nullopt;
}

bool has_log(db::Connection& index, const ExplainedRun& subject) {
  const std::optional<std::string> experiment = experiment_in(index, subject);
  return experiment && index.prepare("SELECT 1 FROM logs WHERE experiment = ?").integer_for(db::Path{*experiment});
}

// Returns null if no directory near the run has logs.
std::unique_ptr<ScratchIndex> scan_project(const ExplainedRun& subject, db::Connection* users_index) {
  const db::Root root = root_for_path(users_index, subject.run, subject.choices);
  std::string saves = subject.run;
  for (int level = 0; level < kLevelsToProject && !is_top(saves) && saves != root.location; ++level) {
    const std::string project(parent_of(saves));
    const RootStorage storage({project, root.options});
    storage::Directory directory(storage.context(), project);
    if (!directory.open() || directory.subdirectories().size() > kMostRunsBeside) break;
    std::vector<std::string> scopes = {saves};
    for (const auto& below : directory.subdirectories()) {
      const bool is_for_logs = model::is_log_directory(below->name()) || words::kTrackerDirectory.has(below->name());
      const bool is_beside = level == 0 && words_of(below->name()).size() > 1 && words_of(name_of(saves)).size() > 1 &&
                             words_of(below->name()).front() == words_of(name_of(saves)).front();
      if ((is_for_logs || is_beside) && below->location() != saves) scopes.push_back(below->location());
    }
    if (experiment::holds_records(directory) || experiment::has_named_log(directory) ||
        std::ranges::any_of(scopes,
                            [&](const std::string& one) { return one != saves && experiment::may_hold_logs(one); })) {
      auto scratch = std::make_unique<ScratchIndex>(users_index, project, subject.choices);
      scratch->scan(scopes, project);
      return scratch;
    }
    saves = project;
  }
  return nullptr;
}

std::string why_experiment(db::Connection& index, const ExplainedRun& subject, const std::string& experiment) {
  if (experiment == subject.checkpoint) return "It is a final model, in the directory that its job wrote to.";
  db::Statement row = index.prepare("SELECT root FROM runs WHERE run = ?");
  const std::string root = row.with(db::Path{subject.run}).step() ? row.path(0) : subject.run;
  const std::vector<db::Root> roots = db::load_roots(index);
  const auto found = std::ranges::find(roots, root, &db::Root::location);
  return std::string(db::load_places(index)
                         .home_of(subject.run, root, found != roots.end() ? found->options : model::RootOptions{})
                         .why);
}

std::vector<Explanation> rows_of(db::Connection& index, const ExplainedRun& subject, const std::string& experiment) {
  std::vector<Explanation> rows = {{"experiment", experiment, why_experiment(index, subject, experiment)}};
  db::Statement row =
      index.prepare("SELECT document, count(*) FROM settings WHERE experiment = ? GROUP BY 1 ORDER BY 1");
  for (row.with(db::Path{experiment}); row.step();)
    rows.push_back({"config", row.path(0), fmt::format("It gives {}.", counted(row.integer(1), "setting"))});

  row = index.prepare(R"(
    SELECT log, experiment NOT NULL, evidence FROM logs WHERE experiment = ?1
      OR (experiment IS NULL AND (instr(evidence, ' ' || ?1 || ' ') OR instr(evidence, ' ' || ?1 || ','))) ORDER BY 2 DESC, 1)");
  bool has_any = false;
  for (row.with(db::Path{experiment}); row.step();) {
    const std::string log = row.path(0);
    has_any |= row.integer(1) != 0;
    rows.push_back({row.integer(1) != 0 ? "log" : "other_log",
                    is_within(log, experiment) && log != experiment ? std::string(relative_to(log, experiment)) : log,
                    row.path(2)});
  }
  if (!has_any)
    rows.push_back({"log", std::nullopt, "No log is shown to be the experiment's. --link can vouch for one."});

  db::ExperimentLoader loader(index);
  const db::Assessment assessment(index, loader, experiment);
  row = index.prepare("SELECT state FROM experiments WHERE experiment = ?");
  const std::optional<std::string> state = row.with(db::Path{experiment}).step() ? row.optional_text(0) : std::nullopt;
  rows.push_back({"state", state,
                  state == "training" ? "It wrote within a few of its usual intervals before the scan."
                  : state             ? assessment.progress.why
                                      : "Its records show neither that it finished nor that it stopped short."});
  const auto save = std::ranges::find(assessment.facts.saves, subject.checkpoint, &model::SaveFacts::location);
  if (!has_any || save == assessment.facts.saves.end()) return rows;
  const auto why = assessment.matches.why.find(save->id);
  const auto count = std::ranges::count(assessment.matches.metrics, save->id, &model::LoggedMetric::save);
  rows.push_back({"logged_metrics", std::to_string(count),
                  why != assessment.matches.why.end()
                      ? std::string(why->second)
                      : "No counter, score or time shows which of the log's points is this save's."});
  return rows;
}

}  // namespace

std::vector<Explanation> explain_experiment_of(const ExplainedRun& subject, db::Connection& views,
                                               db::Connection* users_index) {
  db::Connection* index = &views;
  std::unique_ptr<ScratchIndex> project;
  if (!has_log(views, subject)) {
    if (users_index != nullptr && has_log(*users_index, subject)) {
      index = users_index;
    } else if (project = scan_project(subject, users_index); project && experiment_in(project->views(), subject)) {
      index = &project->views();
    }
  }
  const std::optional<std::string> experiment = experiment_in(*index, subject);
  return experiment ? rows_of(*index, subject, *experiment) : std::vector<Explanation>();
}

}  // namespace ckptdb::analysis
