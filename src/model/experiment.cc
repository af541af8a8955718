#include "model/experiment.h"

#include <algorithm>

#include "model/words.h"
#include "util/location.h"
#include "util/text.h"
#include "util/words.h"

namespace ckptdb::model {

std::string_view experiment_of(std::string_view run, std::string_view root) {
  const bool is_below_root = run.size() > root.size();
  return is_below_root && words::kCheckpointsDirectory.has(name_of(run)) ? parent_of(run) : run;
}

std::string_view highest_home_of(std::string_view run) {
  constexpr int kMostLevels = 3;
  for (int level = 0; level < kMostLevels; ++level, run = parent_of(run)) {
    const std::string_view name = name_of(run);
    const bool holds_saves = words::kSavesDirectory.has(lowercase(name)) ||
                             (words::kKindOfSaves.has(name) && words::kSavesDirectory.has(name_of(parent_of(run))));
    if (!holds_saves && (level == 0 || !words::kAboveSaves.has(name))) break;
  }
  return run;
}

bool is_log_directory(std::string_view name) {
  if (name.empty() || is_digit(name[0]) || name[0] == '.') return false;
  return name == "runs" || words::kLogDirectory.has_word_of(name);
}

bool is_split_directory(std::string_view name) {
  if (name.empty() || is_digit(name[0])) return false;
  const std::vector<std::string> words = words_of(name);
  if (words.empty()) return false;
  // `add_scalars("loss", {"train": ...})` writes to `loss_train`.
  const bool is_of_metric =
      (words::kLoss.has(words[0]) || words::kAccuracy.has(words[0])) && words::kSplit.has(words.back());
  return (words::kSplit.has(words[0]) || is_of_metric) && !words::kNoLogDirectory.has_any(words);
}

void LogHead::note_time(std::int64_t time_ms) {
  if (time_ms == 0) return;
  started_ms = started_ms == 0 ? time_ms : std::min(started_ms, time_ms);
  ended_ms = std::max(ended_ms, time_ms);
}

bool names_a_config(std::string_view name) {
  if (name.ends_with("custom_metadata")) return true;
  const std::vector<std::string> words = words_of(name);
  return words::kConfig.has_any(words) && !words::kNoConfig.has_any(words);
}

bool SampledSteps::cover(const std::vector<std::int64_t>& steps) const {
  return std::ranges::all_of(
      steps, [&](std::int64_t step) { return step >= all_from || std::ranges::binary_search(listed, step); });
}

std::string_view to_string(Subject subject) { return subject == Subject::configs ? "configs" : "logs"; }

std::size_t Reading::memory_bytes() const {
  std::size_t bytes = sizeof(Reading);
  for (const Document& config : configs) bytes += config.json.size();
  for (const Log& log : logs) bytes += sizeof(Log) + log.curves.size() + log.bookmark.size();
  return bytes;
}

}  // namespace ckptdb::model
