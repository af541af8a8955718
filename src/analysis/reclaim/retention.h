#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "util/checked.h"

// Which checkpoints keep rules ask for. It looks at neither the index nor storage, and so is not enough to delete by.
namespace ckptdb::analysis {

struct BestRule {
  std::string metric;
  bool wants_max = false;
};

// A checkpoint stays if any of them asks for it.
struct KeepRules {
  Amount last;   // This many of the highest steps.
  Amount every;  // Steps that are multiples of this.
  std::vector<BestRule> best;

  [[nodiscard]] bool empty() const { return !last && !every && best.empty(); }
};

// A complete checkpoint that has a step.
struct Contender {
  std::int64_t step;
  std::vector<std::optional<double>> metrics{};  // One for each of KeepRules::best. None if it lacks that metric.
};

// For the contenders of one run and series, in any order: whether each stays. The highest step always does. Those that
// share a step count once towards `last`, and all that tie for best stay.
std::vector<bool> kept_by(const KeepRules& rules, std::span<const Contender> series);

}  // namespace ckptdb::analysis
