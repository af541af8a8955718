#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "model/experiments/facts.h"

// Decides which experiment a log belongs to.
namespace ckptdb::model {

// Each kind of evidence outweighs all those before it together.
enum Weight : std::uint16_t {
  kOverlaps = 1,   // It was being written when a save was. This alone links nothing.
  kInProject = 2,  // The log lies in the experiment's directory, but so do other experiments.
  kTimesAgree = 4,
  kPartOfName = 8,
  kEqualSettings = 16,
  kInside = 32,
  kSameName = 64,
  kRecorded = 128,  // A path, a run's id or a score.
  kVouched = 256,
};

struct Claim {
  std::string experiment{};  // Empty if no experiment fits, or several fit equally.
  unsigned weight = 0;
  std::string why{};        // Sentences.
  std::string objection{};  // A sentence, if the experiment's saves contradict the log.
};

// Finds the few experiments that are worth weighing for a log, from their paths and times alone.
class Neighbours {
 public:
  struct Outline {
    std::int64_t first_saved_ms;
    std::int64_t last_saved_ms;
  };

  explicit Neighbours(std::map<std::string, Outline, std::less<>> experiments);

  [[nodiscard]] std::vector<std::string> candidates_for(const LogFacts& log) const;

  // The nearest experiment at or above a location, or nothing.
  [[nodiscard]] std::string_view around(std::string_view location) const;

  // Whether other experiments lie under this one, apart from those that are named as its starting points.
  [[nodiscard]] bool has_others_within(std::string_view directory) const;

  // The experiments whose paths fit a pattern with `*`.
  [[nodiscard]] std::vector<std::string> matching(const std::string& pattern) const;

  // The nearest directory above the log that holds experiments. `logs` and `runs` are only a part of a project.
  [[nodiscard]] std::string_view project_of(const LogFacts& log) const;

 private:
  std::map<std::string, Outline, std::less<>> experiments_;
  std::multimap<std::string, std::string_view, std::less<>> by_key_;
  std::vector<std::pair<std::string_view, Outline>>
      in_order_;  // Each log searches its whole project, which a map is slow at.
};

// The log needs its configs and curves.
Claim choose_experiment(const LogFacts& log, std::span<const ExperimentFacts* const> candidates,
                        const Neighbours& neighbours);

// The name of a number in which two configs differ, or nothing. `only_chief` leaves out those that jobs often adjust.
std::string difference_between(const Settings& one, const Settings& other, bool only_chief);

// Whether a log's curves start well after step 0, as they do when its job has resumed.
bool starts_midway(const Curves& curves);

// Whether a log holds evaluations alone, which a job may make of saves long after they were written.
bool is_evaluation(const LogFacts& log);

// Whether two names of metrics differ only in their separators and letter case.
bool is_same_metric(std::string_view one, std::string_view other);

}  // namespace ckptdb::model
