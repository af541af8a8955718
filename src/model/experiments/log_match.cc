#include "model/experiments/log_match.h"

#include <algorithm>
#include <string>
#include <vector>

#include "model/words.h"
#include "util/words.h"

namespace ckptdb::model {
namespace {

// Saves at shorter intervals may count epochs, where being off by one would pick another save's value.
constexpr std::int64_t kLeastIntervalOfSteps = 10;

// The least distance between two saves. For a lone save, it is the distance from 0.
std::int64_t interval_of(std::span<const std::int64_t> numbers) {
  std::int64_t least = INT64_MAX;
  for (std::size_t i = 1; i < numbers.size(); ++i) {
    if (numbers[i] != numbers[i - 1]) least = std::min(least, numbers[i] - numbers[i - 1]);
  }
  return least != INT64_MAX ? least : numbers.front();
}

// Epochs count from 0 or from 1. The saves show which only if the first save has not been deleted.
bool spans_the_same_epochs(std::span<const std::int64_t> numbers, const LoggedNumbers& log) {
  const bool starts_alike = numbers.front() == log.first || numbers.front() - interval_of(numbers) + 1 == log.first;
  return starts_alike && log.last == numbers.back();
}

}  // namespace

LogMatch match_between(const SaveNumbers& saves, const LoggedNumbers& log) {
  const std::vector<std::string> words = words_of(saves.series);
  const bool counts_epochs = words::kEpoch.has_any(words);
  const std::int64_t highest = saves.numbers.back();
  const std::int64_t interval = interval_of(saves.numbers);
  const auto if_shown = [](bool is_shown, LogMatch match) { return is_shown ? match : LogMatch::not_shown; };

  if (words::kStep.has_any(words)) {
    // An iteration may be many steps, and a step beside an epoch may start again with each epoch.
    const bool are_global_steps =
        saves.are_global_steps || (words::kGlobalStep.has_any(words) && !counts_epochs && log.axis == Axis::steps);
    // A log of epochs ends at half the highest step or less, and a log of micro-batches at twice that step or more.
    const bool is_as_fine =
        log.axis == Axis::steps || (log.axis == Axis::unstated && log.last >= highest - highest / 2);
    return if_shown(is_as_fine && (are_global_steps || log.last / 2 < highest), LogMatch::same_or_before);
  }
  if (counts_epochs || log.axis == Axis::epochs || interval < kLeastIntervalOfSteps) {
    const bool is_contradicted = counts_epochs && log.axis == Axis::steps;
    return if_shown(!is_contradicted && spans_the_same_epochs(saves.numbers, log), LogMatch::same_number);
  }
  // A lone `resnet_50` may lie within the log by chance.
  if (saves.numbers.size() == 1 && !saves.are_certain) return if_shown(log.last == highest, LogMatch::same_number);
  // A log in the same units as the saves ends before the next save is due.
  const bool reaches_saves = log.axis == Axis::steps || log.last >= highest - highest / 2;
  return if_shown(reaches_saves && log.last - highest <= interval && log.last / 2 < highest, LogMatch::same_or_before);
}

}  // namespace ckptdb::model
