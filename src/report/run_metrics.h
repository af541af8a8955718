#pragma once

#include <string>
#include <string_view>

#include "db/sqlite.h"

namespace ckptdb::report {

// A run's metrics over its steps, as `{"total":N,"curves":[{"name","series","total","steps","values"},...]}`. Each
// `total` is the count before any cut: a run with very many values is thinned. A value is a number, or "nan", "inf" or
// "-inf". A checkpoint with no step has a curve of its own.
std::string metrics_json(db::Connection& index, std::string_view run);

}  // namespace ckptdb::report
