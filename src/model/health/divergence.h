#pragma once

#include <optional>
#include <span>
#include <string>

#include "model/health/run_facts.h"

namespace ckptdb::model {

// Checkpoints of one series, in the order of their steps.
using Series = std::span<const CheckpointFacts* const>;

// The metric of a series that has been NaN or infinite for longest, up to its last value.
struct NonFiniteMetric {
  std::size_t since;  // The position in the series of the first checkpoint with such a value.
  bool has_diverged;  // It was finite before. Otherwise it may only mean "not measured".
  std::string description;
};

std::optional<NonFiniteMetric> find_non_finite_metric(Series series);

}  // namespace ckptdb::model
