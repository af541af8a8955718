#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "db/sqlite.h"
#include "db/stored_values.h"

// Reads checkpoints' metrics. A value may be NaN or infinite.
namespace ckptdb::db {

std::map<std::string, double> metrics_of(Connection& index, std::int64_t checkpoint_id);
std::optional<double> metric_of(Connection& index, std::int64_t checkpoint_id, std::string_view name);

}  // namespace ckptdb::db
