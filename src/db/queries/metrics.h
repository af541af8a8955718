#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>

#include "db/sqlite.h"

// Reads checkpoints' metrics. A value may be NaN or infinite.
namespace ckptdb::db {

std::map<std::string, double> metrics_of(Connection& index, std::int64_t checkpoint_id);
std::optional<double> metric_of(Connection& index, std::int64_t checkpoint_id, std::string_view name);
std::set<std::int64_t> checkpoints_with_non_finite_metrics(Connection& index);

// Decodes a row that has a metric's `value` in `column`, and its `non_finite` in the next one.
double metric_in(const Statement& row, int column);

}  // namespace ckptdb::db
