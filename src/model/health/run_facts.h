#pragma once

#include <algorithm>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "model/problem_codes.h"
#include "model/recorded.h"
#include "util/checked.h"

// All that is needed to judge the health of one run.
namespace ckptdb::model {

// A file written less than this long ago may still be in use by the job that wrote it.
constexpr std::int64_t kRecentSeconds = std::int64_t{24} * 60 * 60;

// A time that is unknown, or in the future, counts as recent.
constexpr bool is_recent(Amount written_at, std::int64_t now, std::int64_t seconds = kRecentSeconds) {
  return !written_at || *written_at > now - seconds;
}

// Whether an `incomplete` checkpoint is abandoned rather than still being saved. `seen_at` is when storage was last
// listed. The save's age is measured up to then, and not up to now, because the save may have finished since.
constexpr bool is_abandoned(Amount written_at, std::int64_t seen_at) { return !is_recent(written_at, seen_at); }

struct CheckpointFacts {
  std::int64_t id = 0;
  std::string location;
  std::string series;
  Amount step;
  bool step_is_certain = false;
  Status status = Status::complete;
  std::int64_t written_at = 0;
  std::int64_t file_bytes = 0;
  bool has_weights = false;
  bool is_scrubbed = false;
  bool is_abandoned = false;  // No job has written to it for long, so if it is unfinished it will stay so.
  Counters counters{};
  std::optional<StepUnit> step_unit{};
  Amount epoch_in_name{};
  bool step_is_doubted = false;
  bool has_optimizer = false;
  bool is_committed = false;
  bool needs_its_commit = false;  // Its framework cannot resume from it without a commit file.
  std::optional<std::string> architecture{};
  std::vector<std::string> parts{};  // Sorted. See checkpoint/owned_files.h.
  std::int64_t param_tensors = 0;
  std::int64_t optimizer_tensors = 0;
  bool has_late_item = false;  // Another program added an item, such as an export.
  Amount items_written_at{};   // Of its oldest item, since a note or an export may be added much later.

  // add_evidence_of_siblings() sets these.
  std::string_view why_step_is_confirmed{};  // A sentence, if it was the run's other saves that made the step certain.
  bool is_tracked = false;                   // A tracker names it as the save to resume from.
  bool is_stripped = false;                  // It has no optimizer, and a later save of its series has one.
  bool has_optimizer_beside = false;         // Another file of the same step holds its optimizer.

  std::vector<Problem> problems;
  std::vector<Problem> value_faults;
  std::map<std::string, double> metrics;  // Its own losses, and its metrics that are not finite somewhere in the run.

  // Its place in its series by its name. A step beside an epoch may start again with each epoch.
  [[nodiscard]] std::pair<Amount, Amount> position() const { return {epoch_in_name, step}; }
  [[nodiscard]] std::int64_t made_at() const { return std::min(written_at, items_written_at.value_or(written_at)); }
  [[nodiscard]] bool is_resumable() const { return has_weights && (has_optimizer || has_optimizer_beside); }
  [[nodiscard]] bool lacks_needed_commit() const { return needs_its_commit && has_problem(Code::no_commit_file); }

  [[nodiscard]] bool has_problem(Code code) const { return std::ranges::count(problems, code, &Problem::code) > 0; }
  [[nodiscard]] bool is_in_trash() const { return has_problem(Code::in_trash); }

  // A checkpoint that is still being saved, or that its manager has deleted, says nothing about its run.
  [[nodiscard]] bool counts_for_run() const { return !is_in_trash() && (status != Status::incomplete || is_abandoned); }
};

// The earliest step from which a logged loss stays NaN or infinite.
struct LoggedDivergence {
  std::int64_t step = 0;
  std::string description;
  std::int64_t last_logged_step = 0;
  Amount written_at{};            // When the log was last written.
  std::optional<double> epoch{};  // The epoch that was logged at `step` or before it.
};

struct RunFacts {
  std::string location;
  std::vector<CheckpointFacts> checkpoints;  // Sorted by series, position and time.
  std::vector<Problem> problems;             // The run's own problems, without those of its checkpoints.
  std::optional<LoggedDivergence> logged;
  std::vector<Mention> trackers{};  // Also the markers of unfinished saves.
};

}  // namespace ckptdb::model
