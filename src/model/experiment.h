#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "model/checkpoint.h"
#include "model/curve.h"

// What a scan reads of configs and logs. model/experiments/ decides which experiment they belong to.
namespace ckptdb::model {

// The experiment of a run by names alone: its parent if it is called `checkpoints` or the like, but never above the
// root.
std::string_view experiment_of(std::string_view run, std::string_view root);

// The highest directory that the names of a run, and of those above it, allow to be its experiment.
std::string_view highest_home_of(std::string_view run);

// Whether the name of a file or document says that it is a config, as `config.json` and `train_args.yaml` do.
bool names_a_config(std::string_view name);

// True for `tensorboard`, `logs` and `summaries`.
bool is_log_directory(std::string_view name);

// True for `train`, `validation` and `eval_mnist`. Such a directory may hold event files, or else a data set.
bool is_split_directory(std::string_view name);

// The index stores the numbers of these two.
enum class LogKind : std::uint8_t { tensorboard, csv, jsonl, trainer, wandb, mlflow };

// A job may name and fill such a file as it likes.
constexpr bool is_table(std::optional<LogKind> kind) { return kind == LogKind::csv || kind == LogKind::jsonl; }
enum class Ending : std::uint8_t { unrecorded, finished, failed };

// What a log records of its job. A time is 0 if the log does not say.
struct LogHead {
  std::int64_t started_ms = 0;
  std::int64_t ended_ms = 0;
  std::int64_t not_before_ms = 0;  // From a date with no time zone.
  Amount purged_from;              // It asks to drop what earlier logs have from this step on.
  std::string run_id;
  std::string run_name;
  Ending ending = Ending::unrecorded;

  void note_time(std::int64_t time_ms);
};

// One file of scalars, or one run of a tracker.
struct Log {
  std::string name;  // Its path from the folder. Empty for an MLflow run, which is the folder.
  LogKind kind = LogKind::tensorboard;
  LogHead head{};
  std::int64_t modified_ms = 0;
  std::string clues{};     // A line for each name of its job, and `/NAME` for its id and the places that it writes to.
  std::string curves{};    // See pack().
  std::string bookmark{};  // It lets the next scan of a long log read only what was appended. Empty if there is none.
};

// By the log's name.
using Bookmarks = std::map<std::string, std::string>;

// A folder whose logs have not changed for this long keeps no bookmarks, because its job has ended.
constexpr std::int64_t kBookmarkSeconds = std::int64_t{8} * 24 * 60 * 60;

// The steps at which thinning kept the logged value, or that of the step before, for the metrics of saves.
struct SampledSteps {
  std::vector<std::int64_t> listed;   // Sorted.
  std::int64_t all_from = INT64_MIN;  // No curve is thinned from this step on.

  [[nodiscard]] bool is_thinned() const { return all_from != INT64_MIN; }
  [[nodiscard]] bool cover(const std::vector<std::int64_t>& steps) const;
  bool operator==(const SampledSteps&) const = default;
};

// A folder's configs and its logs are read apart, so that a growing log opens no config.
enum class Subject : std::uint8_t { configs, logs };
std::string_view to_string(Subject subject);

// The configs, or the logs, of one folder.
struct Reading {
  std::string folder;
  Subject subject = Subject::configs;
  bool has_files = true;                   // False makes the index drop its stored reading.
  std::optional<Fingerprint> fingerprint;  // None after a storage fault. The index then keeps its rows.
  std::vector<Problem> problems;
  std::vector<Document> configs;  // Named by their paths from the folder. A tracker's settings have their log's name.
  std::vector<Mention> mentions;
  std::string clues;  // Those of its configs.
  std::int64_t modified_ms = 0;
  std::vector<Log> logs;
  SampledSteps sampled;

  [[nodiscard]] std::size_t memory_bytes() const;
};

}  // namespace ckptdb::model
