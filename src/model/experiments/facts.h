#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "model/experiment.h"
#include "model/recorded.h"

// All that is needed to link logs to experiments, and their points to saves. The decisions in this folder are pure.
namespace ckptdb::model {

constexpr std::int64_t kSecondMs = 1000;
constexpr std::int64_t kMinuteMs = 60 * kSecondMs;
constexpr std::int64_t kDayMs = 1440 * kMinuteMs;

// The clocks of a job's host and of its file server may differ by this much.
constexpr std::int64_t kSkewMs = 10 * kMinuteMs;

// The numbers and texts of one config, by their names as the `settings` view has them. A boolean is 0 or 1.
struct Settings : std::map<std::string, std::variant<double, std::string>, std::less<>> {
  std::vector<std::pair<std::string, std::string>>
      namings;  // Those that may say what the job is called or where it writes.
};

inline std::optional<double> number_in(const Settings& settings, std::string_view name) {
  const auto found = settings.find(name);
  const double* number = found != settings.end() ? std::get_if<double>(&found->second) : nullptr;
  return number != nullptr ? std::optional(*number) : std::nullopt;
}

// `lr` for `optim/lr`.
inline std::string_view last_key(std::string_view name) { return name.substr(name.find_last_of("/.") + 1); }

struct Config {
  std::string location;
  std::int64_t id = 0;  // Of its text in the index.
  std::shared_ptr<const Settings> settings;
  std::int64_t modified_ms = 0;
};

struct SaveFacts {
  std::int64_t id = 0;
  std::string location;
  std::string series;  // It includes the run, so that two runs of one experiment stay apart.
  Amount step;
  bool step_is_certain = false;
  std::optional<StepUnit> step_unit{};
  Amount epoch_in_name{};
  Counters counters{};
  std::string framework{};
  std::int64_t time_ms = 0;
  std::map<std::string, double> scores{};  // The finite ones that it records.
};

struct ExperimentFacts {
  std::string location;
  std::vector<std::string> runs{};
  std::vector<SaveFacts> saves{};                   // In order of time.
  std::vector<Config> saved{};                      // The distinct settings inside its saves, newest first.
  std::vector<Config> own{};                        // The configs in its directories.
  std::shared_ptr<const Settings> trainer_state{};  // Of the Trainer's highest step.
  bool may_stop_early = false;                      // Its last save has the state of a callback that can end the job.

  // A copy gives all files nearly one time.
  [[nodiscard]] bool has_true_times() const { return saves.back().time_ms - saves.front().time_ms >= kMinuteMs; }
};

struct LogFacts {
  std::int64_t id = 0;
  std::string location;
  std::string folder;
  std::optional<LogKind> kind;  // None for a folder that has configs and no log.
  LogHead head{};
  std::int64_t modified_ms = 0;
  std::string clues{};

  // These two are loaded only where they are needed.
  std::vector<Config> configs{};
  Curves curves{};

  [[nodiscard]] bool is_tracker() const { return kind == LogKind::wandb || kind == LogKind::mlflow; }
};

}  // namespace ckptdb::model
