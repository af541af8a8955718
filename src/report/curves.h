#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "db/sqlite.h"

namespace ckptdb::report {

// Orders metrics by how likely people are to look for them: losses, then scores, and those of single layers last.
bool is_more_telling(std::string_view a, std::string_view b);

// The curves of a ranked experiment, most telling first, thinned to about `most_points` in all. They are what it
// logged, and what its checkpoints' own metrics make in each series. The JSON is
// `{"total","left_out":[NAME...],"curves":[...]}`. A curve has `name`, `series` (null for a log), `total` (its count
// before thinning), `steps`, `values` (numbers, "nan", "inf" or "-inf") and `tail_step`. Its `lowest`, `highest` and
// `bad` are positions in `values`.
std::string curves_json(db::Connection& index, std::int64_t number, std::int64_t most_points);

}  // namespace ckptdb::report
