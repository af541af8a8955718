#pragma once

#include <cstdint>
#include <map>
#include <string_view>
#include <vector>

#include "model/experiments/attempts.h"

// Finds each save's point in each curve. Saves often count epochs where a log counts steps, or count from 1 where it
// counts from 0, so every way of lining the two up is tried, and a value is given only where one way is shown.
namespace ckptdb::model {

struct LoggedMetric {
  std::int64_t save;
  std::string_view name;  // It points into the curves.
  double value;
  std::int64_t log;
  std::int64_t step;
};

struct Matches {
  std::vector<LoggedMetric> metrics;
  std::map<std::int64_t, std::string_view> why;  // A sentence for each save that has a point.
};

Matches match_saves(const ExperimentFacts& experiment, const Joined& logs);

}  // namespace ckptdb::model
