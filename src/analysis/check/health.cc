#include "analysis/check/health.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "analysis/check/run_health.h"
#include "analysis/common/abandoned.h"
#include "model/problem_codes.h"
#include "util/human.h"
#include "util/location.h"
#include "util/text.h"

namespace ckptdb::analysis {
namespace {

using model::Severity;
using model::Status;

class HealthCheck {
 public:
  HealthCheck(db::Connection& index, const Scope& scope, const HealthRequest& request)
      : index_(index),
        scope_(scope),
        request_(request),
        scans_(index),
        checkpoints_(load_checkpoint_rows(index, scope)) {}

  HealthReport run() && {
    load_problems();
    check_freshness();
    if (request_.deep) apply_deep_check();
    for (const CheckpointRow& checkpoint : checkpoints_) {
      if (checkpoint.is_in_scope) add_findings_of(checkpoint);
    }
    // A save that is still in progress must not affect the findings about its run.
    std::erase_if(checkpoints_, [&](const CheckpointRow& one) {
      return one.status == Status::incomplete && !is_abandoned_save(one);
    });
    for (const std::span<const CheckpointRow> series : by_series(checkpoints_)) {
      if (auto finding = newest_is_bad(series)) report_.findings.push_back(std::move(*finding));
    }
    for (Finding& finding : find_non_finite_metrics(index_, checkpoints_))
      report_.findings.push_back(std::move(finding));
    std::stable_sort(report_.findings.begin(), report_.findings.end(), comes_first);
    return std::move(report_);
  }

 private:
  static bool comes_first(const Finding& a, const Finding& b) {
    if (a.problem.severity != b.problem.severity) return a.problem.severity > b.problem.severity;
    if (a.problem.code != b.problem.code) return to_string(a.problem.code) < to_string(b.problem.code);
    return natural_less(a.problem.location, b.problem.location);
  }

  void load_problems() {
    db::Statement select = index_.prepare("SELECT checkpoint_id, location, severity, code, message FROM problems");
    while (select.step()) {
      const std::string_view severity = select.text(2);
      model::Problem problem{select.path(1),
                             severity == "error"     ? Severity::error
                             : severity == "warning" ? Severity::warning
                                                     : Severity::info,
                             model::code_named(select.text(3)), std::string(select.text(4))};
      // An error in a directory above PATH may have hidden anything under PATH.
      const bool is_above_scope =
          scope_.location && problem.severity == Severity::error && is_within(*scope_.location, problem.location);
      if (!select.is_null(0)) {
        problems_[select.integer(0)].push_back(std::move(problem));
      } else if (scope_.contains(problem.location) || is_above_scope) {
        report_.findings.push_back({std::move(problem)});
      }
    }
  }

  void check_freshness() {
    const Amount max_age = request_.max_age_seconds;
    const auto add_stale = [&](const std::string& location, std::string message) {
      report_.findings.push_back({model::make_problem(model::Code::stale_index, location, std::move(message))});
    };
    if (max_age && scope_.roots.empty()) add_stale(index_.file(), "The index has no roots. Run `ckptdb index`.");
    for (const db::Root& root : scope_.roots) {
      const std::string& top = scope_.contains(root.location) ? root.location : *scope_.location;
      if (const Amount seen = scans_.last_scan(top)) {
        report_.oldest_scan_at = std::min(report_.oldest_scan_at.value_or(*seen), *seen);
      }
      const Amount read = scans_.last_full_scan(top);
      if (!max_age || (read && request_.now - *read <= *max_age)) continue;
      const std::string what =
          read ? fmt::format("The last scan that read all of it was {} ago", human_age(*read, request_.now))
               : "No scan has read all of it";
      add_stale(top, what + ". Run `ckptdb index`, and see why the scheduled scan did not succeed.");
    }
  }

  void apply_deep_check() {
    std::vector<CheckpointRow*> chosen;
    for (CheckpointRow& checkpoint : checkpoints_) {
      if (checkpoint.is_in_scope) chosen.push_back(&checkpoint);
    }
    DeepProgress progress;
    std::vector<DeepResult> results = check_deeply(index_, chosen, *request_.deep, progress);
    report_.decoded_chunks = progress.chunks;
    report_.read_bytes = progress.read_bytes;
    std::set<std::int64_t> gone;
    for (std::size_t i = 0; i < chosen.size(); ++i) {
      CheckpointRow& checkpoint = *chosen[i];
      checkpoint.status = results[i].health.status;
      checkpoint.written_at = results[i].written_at.value_or(checkpoint.written_at);
      problems_[checkpoint.id] = std::move(results[i].health.problems);
      if (!results[i].is_gone) continue;
      gone.insert(checkpoint.id);
      report_.findings.push_back({problems_[checkpoint.id].front(), checkpoint.location});
    }
    std::erase_if(checkpoints_, [&](const CheckpointRow& one) { return gone.contains(one.id); });
  }

  void add_findings_of(const CheckpointRow& checkpoint) {
    ++report_.checkpoints_by_status[checkpoint.status];
    bool is_unfinished = false;
    if (const auto found = problems_.find(checkpoint.id); found != problems_.end()) {
      for (const model::Problem& problem : found->second) {
        is_unfinished |= problem.code == model::Code::unfinished_save;
        if (problem.code != model::Code::unfinished_save) report_.findings.push_back({problem, checkpoint.location});
      }
    }
    if (is_unfinished) report_.findings.push_back({unfinished_save(checkpoint), checkpoint.location});
  }

  [[nodiscard]] model::Problem unfinished_save(const CheckpointRow& checkpoint) const {
    const std::string facts =
        fmt::format("It holds {} and was last written {} ago.", human_bytes(checkpoint.file_bytes),
                    human_age(checkpoint.written_at, request_.now));
    if (is_abandoned_save(checkpoint)) {
      return model::make_problem(model::Code::abandoned_save, checkpoint.location,
                                 facts + " See `ckptdb reclaim` for what can be deleted.");
    }
    return model::make_problem(model::Code::save_in_progress, checkpoint.location,
                               facts + " It counts as abandoned once a scan finds it untouched for a day.");
  }

  [[nodiscard]] bool is_abandoned_save(const CheckpointRow& checkpoint) const {
    const Amount seen_at =
        request_.deep && checkpoint.is_in_scope ? request_.now : scans_.last_scan(checkpoint.location);
    return seen_at && is_abandoned(checkpoint.written_at, *seen_at);
  }

  db::Connection& index_;
  const Scope& scope_;
  const HealthRequest& request_;
  ScanTimes scans_;
  std::vector<CheckpointRow> checkpoints_;
  std::map<std::int64_t, std::vector<model::Problem>> problems_;  // By checkpoint.
  HealthReport report_;
};

}  // namespace

std::int64_t HealthReport::error_count() const {
  return std::count_if(findings.begin(), findings.end(),
                       [](const Finding& finding) { return finding.problem.severity == Severity::error; });
}

HealthReport check_health(db::Connection& index, const Scope& scope, const HealthRequest& request) {
  return HealthCheck(index, scope, request).run();
}

}  // namespace ckptdb::analysis
