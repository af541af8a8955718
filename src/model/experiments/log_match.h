#pragma once

#include <cstdint>
#include <span>
#include <string_view>

#include "model/experiment.h"

// Decides whether the numbers in checkpoints' names are positions in a log. Saves often count epochs where the log
// counts steps, or count from 1 where it counts from 0, and matching by number would then pick the wrong point.
namespace ckptdb::model {

// The numbers of one series of checkpoints.
struct SaveNumbers {
  std::string_view series;
  std::span<const std::int64_t> numbers;  // Sorted, and not empty.
  bool are_certain = false;               // The numbers are known to be training steps.
  bool are_global_steps = false;          // The framework numbers both its saves and its logs by optimizer step.
};

// The numbers that a log has points for.
struct LoggedNumbers {
  Axis axis = Axis::unstated;
  std::int64_t first = 0;
  std::int64_t last = 0;
};

enum class LogMatch : std::uint8_t {
  not_shown,
  same_number,     // A save gets the point with its number.
  same_or_before,  // Both count steps, so the point before a save's number will also do.
};

LogMatch match_between(const SaveNumbers& saves, const LoggedNumbers& log);

}  // namespace ckptdb::model
