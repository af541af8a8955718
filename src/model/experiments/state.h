#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "model/experiments/attempts.h"

// Whether an experiment's job is still training, has finished or has stopped short.
namespace ckptdb::model {

struct Progress {
  Amount active_until;                        // It counts as `training` in a scan that starts up to this second.
  std::optional<std::string_view> outcome{};  // `finished` or `stopped`: what it is in a later scan.
  std::string why{};                          // A sentence for the outcome.
};

Progress progress_of(const ExperimentFacts& experiment, const Joined& logs);

}  // namespace ckptdb::model
