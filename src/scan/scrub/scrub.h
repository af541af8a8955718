#pragma once

#include <atomic>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "model/problem.h"
#include "scan/scrub/plan.h"
#include "util/parallel/executor.h"

// Reads the values of indexed checkpoints, and stores them in the index.
namespace ckptdb::scrub {

struct Request {
  std::string index_file;
  Selection selection{};
  std::optional<std::string> output_file{};  // If set, the readings stay there for `merge`, and the index is only read.
  Amount max_seconds{};
  Amount bytes_per_second{};
  unsigned jobs = 0;              // 0 chooses a number that suits the storage.
  std::int64_t wait_seconds = 0;  // How long the final publishing waits for another update to end.
  bool is_dry_run = false;

  const std::atomic<bool>* stop = nullptr;
  std::function<void(const Plan&)> on_plan{};
  std::function<void(std::int64_t checkpoints, std::int64_t bytes)> on_progress{};
  parallel::Executor* executor = nullptr;  // Null for oneTBB.
};

enum class State : std::uint8_t {
  not_started,
  read,
  partly_read,  // The budget ran out. The next scrub continues the checkpoint.
  unreadable,
  changed,  // Changed since the last scan, or while it was read.
  gone,     // Deleted or renamed since the last scan, in whole or in part.
  cold,     // Skipped, because reading it is billed.
};

std::string_view to_string(State state);

struct CheckpointOutcome {
  std::string location;
  State state = State::not_started;
  std::int64_t planned_bytes = 0;
  std::int64_t read_bytes = 0;
  std::vector<model::Problem> unread{};
  std::optional<model::Problem> fault{};  // What this reading alone shows to be wrong.
};

struct Outcome {
  std::vector<CheckpointOutcome> checkpoints;  // In the order of the plan, followed by the cold ones.
  std::int64_t left_out = 0;
  std::vector<std::string> published{};       // Includes checkpoints that an earlier scrub left in the spool.
  std::optional<std::string> busy{};          // Why the last readings could not be published. They stay in the spool.
  std::optional<std::string> spool_damage{};  // A sentence, if the spool had to be dropped.
  bool got_further = false;                   // Some values were saved.
  bool has_lost_readings = false;             // The spool was dropped too late to repeat its readings.
};

// Throws db::Busy if another scrub is writing to the same file, and Fatal if it was stopped.
Outcome scrub(const Request& request);

}  // namespace ckptdb::scrub
