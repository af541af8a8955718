#include "model/health/findings.h"

#include <fmt/format.h>

#include <algorithm>

#include "model/problem_codes.h"
#include "util/clock.h"
#include "util/human.h"
#include "util/location.h"

namespace ckptdb::model {
namespace {

std::string resume_advice(const CheckpointFacts* good) {
  return good != nullptr ? fmt::format("The last good one is {}.", name_of(good->location)) : "There is no good one.";
}

std::string_view describe_bad_status(Status status) {
  if (status == Status::complete) return "holds no weights";
  if (status == Status::incomplete) return "was never finished";
  if (status == Status::metadata_only) return "has no tensor data";
  return status == Status::damaged ? "is damaged" : "could not be read";
}

Problem describe_unfinished_save(const CheckpointFacts& checkpoint) {
  const std::string facts = fmt::format("It holds {} and was last written at {}.", human_bytes(checkpoint.file_bytes),
                                        utc_minute(checkpoint.written_at));
  if (checkpoint.is_abandoned) {
    return make_problem(Code::abandoned_save, checkpoint.location,
                        facts + " See `ckptdb reclaim` for what can be deleted.");
  }
  return make_problem(Code::save_in_progress, checkpoint.location,
                      facts + " It counts as abandoned once a scan finds it untouched for a day.");
}

class FindingList {
 public:
  FindingList(const RunFacts& run, const RunVerdict& verdict) : run_(run), verdict_(verdict) {}

  std::vector<RunFinding> make() && {
    for (const Problem& problem : run_.problems) findings_.push_back({problem});
    for (const CheckpointFacts& checkpoint : run_.checkpoints) add_problems(checkpoint);
    for (const RunVerdict::SeriesFacts& series : verdict_.series()) {
      add_value_faults(series.checkpoints);
      if (!add_if_newest_is_passed_over(series)) add_if_newest_is_bad(series);
      add_non_finite_metric(series);
    }
    if (run_.logged && !has_reported_divergence_) add_logged_divergence(*run_.logged);
    return std::move(findings_);
  }

 private:
  void add_about(const CheckpointFacts& checkpoint, Problem problem, const CheckpointFacts* good = nullptr) {
    findings_.push_back({std::move(problem), &checkpoint, good, std::string(name_of(checkpoint.location))});
  }

  void add_about_run(Code code, const std::string& what, const CheckpointFacts* bad, const CheckpointFacts* good,
                     const std::string& subject) {
    findings_.push_back({make_problem(code, run_.location, what + " " + resume_advice(good)), bad, good, subject});
  }

  void add_problems(const CheckpointFacts& checkpoint) {
    bool is_unfinished = false;
    for (const Problem& problem : checkpoint.problems) {
      is_unfinished |= problem.code == Code::unfinished_save;
      if (problem.code == Code::item_removed && checkpoint.is_stripped) continue;
      if (problem.code != Code::unfinished_save) add_about(checkpoint, problem);
    }
    if (is_unfinished) add_about(checkpoint, describe_unfinished_save(checkpoint));
  }

  void add_value_faults(Series series) {
    const CheckpointFacts* good = verdict_.last_good(series);
    for (const CheckpointFacts* checkpoint : series) {
      for (Problem fault : checkpoint->value_faults) {
        fault.message += " " + resume_advice(good);
        if (good != nullptr && !good->is_scrubbed) fault.message += " Its own values have not been read.";
        add_about(*checkpoint, std::move(fault), good);
      }
    }
  }

  // A save that is being written lacks files too, so these count as faults only once it has been left alone.
  bool add_if_newest_is_passed_over(const RunVerdict::SeriesFacts& series) {
    const CheckpointFacts& newest = *series.checkpoints.back();
    const bool is_partial = verdict_.is_partial(newest);
    if (newest.status != Status::complete || (!is_partial && !verdict_.is_ahead_of_tracker(newest))) return false;
    const std::string why = verdict_.why_not_good(newest).value_or("");
    if (!newest.is_abandoned) {
      add_about(newest, make_problem(Code::save_in_progress, newest.location, why));
    } else {
      add_about_run(is_partial ? Code::newest_is_bad : Code::ahead_of_tracker,
                    fmt::format("{} is not good. {}", name_of(newest.location), why), &newest,
                    verdict_.last_good(series.checkpoints), newest.series);
    }
    return true;
  }

  // A job that resumes from the highest step would fail.
  void add_if_newest_is_bad(const RunVerdict::SeriesFacts& series) {
    const CheckpointFacts& newest = *series.checkpoints.back();
    const auto is_complete = [](const CheckpointFacts* one) { return one->status == Status::complete; };
    const auto restores_newest_step = [&](const CheckpointFacts* one) {
      return one->step == newest.step && is_complete(one) && !series.lacks_weights(*one);
    };
    if (!newest.step || std::ranges::any_of(series.checkpoints, restores_newest_step)) return;
    // A copy of the metadata alone was never meant to be restored.
    if (newest.status == Status::metadata_only && std::ranges::none_of(series.checkpoints, is_complete)) return;
    add_about_run(Code::newest_is_bad,
                  fmt::format("{} {}.", name_of(newest.location), describe_bad_status(newest.status)), &newest,
                  verdict_.last_good(series.checkpoints), newest.series);
  }

  void add_non_finite_metric(const RunVerdict::SeriesFacts& series) {
    if (!series.metric) return;
    const CheckpointFacts& bad = *series.checkpoints[series.metric->since];
    // The logs show the same fault, and know better when it began.
    if (run_.logged && bad.step > run_.logged->step) return;
    if (!series.metric->has_diverged || verdict_.is_good(bad)) {
      const std::string message =
          series.metric->description + " That may be an overflow, or mean that it was not measured.";
      findings_.push_back({make_problem(Code::metric_not_finite, run_.location, message), &bad, nullptr, bad.series});
      return;
    }
    has_reported_divergence_ = true;
    add_about_run(Code::metric_diverged, series.metric->description, &bad, verdict_.last_good(series.checkpoints),
                  divergence_subject(bad.series));
  }

  void add_logged_divergence(const LoggedDivergence& logged) {
    const CheckpointFacts* first_bad = nullptr;
    for (const CheckpointFacts& checkpoint : run_.checkpoints) {
      if (!checkpoint.counts_for_run() || checkpoint.step < logged.step) continue;
      if (first_bad == nullptr || checkpoint.step < first_bad->step) first_bad = &checkpoint;
    }
    // If every save from after the divergence is good, the run got over it.
    if (first_bad != nullptr && verdict_.is_good(*first_bad)) {
      const auto is_rejected = [&](const CheckpointFacts& one) {
        return one.step >= logged.step && verdict_.why_not_good(one);
      };
      const auto rejected = std::ranges::find_if(run_.checkpoints, is_rejected);
      if (rejected == run_.checkpoints.end()) return;
      first_bad = &*rejected;
    }
    const auto is_in_doubt = [&](const CheckpointFacts& one) { return verdict_.is_in_doubt(one); };
    const char* doubt = std::ranges::any_of(run_.checkpoints, is_in_doubt)
                            ? " Some checkpoints may be sound, and count as good once `ckptdb scrub` has read them."
                            : "";
    add_about_run(Code::metric_diverged, logged.description + doubt, first_bad, verdict_.last_good(), "");
  }

  // The logs may show a divergence before a checkpoint does. One subject for both keeps it a single finding.
  [[nodiscard]] std::string divergence_subject(const std::string& series) const { return run_.logged ? "" : series; }

  const RunFacts& run_;
  const RunVerdict& verdict_;
  std::vector<RunFinding> findings_;
  bool has_reported_divergence_ = false;
};

}  // namespace

std::vector<RunFinding> findings_of(const RunFacts& run, const RunVerdict& verdict) {
  return FindingList(run, verdict).make();
}

}  // namespace ckptdb::model
