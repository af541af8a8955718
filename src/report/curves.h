#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "db/connection/sqlite.h"
#include "util/checked.h"

// Chooses and thins the curves that the report draws.
namespace ckptdb::report {

// The highest cap on each size that keeps their sum within `total`.
std::int64_t fair_share(std::vector<std::int64_t> sizes, std::int64_t total);

struct CurvePoint {
  Amount step;
  double value;         // May be NaN or infinite.
  bool is_bad = false;  // The point comes from a checkpoint that is not good.
};

// Where the final stretch of non-finite values starts, or points.size() if the last value is finite.
std::size_t non_finite_tail(std::span<const CurvePoint> points);

// Keeps about `most` points. Each stretch of the curve keeps its lowest, its highest, its first bad and its first
// non-finite point. The curve's ends stay too, and so do the two points between which its non-finite tail starts.
std::vector<CurvePoint> thinned(std::vector<CurvePoint> points, std::size_t most);

// Orders metrics by how likely people are to look for them: losses, then scores, and those of single layers last.
bool is_more_telling(std::string_view a, std::string_view b);

// The curves of the experiment with this `number` in `ranked_experiments`, ordered by is_more_telling() and thinned to
// about `most_points` in all. They come from its logs, and from each series' own metrics. The JSON is
// `{"total","left_out":[NAME...],"curves":[...],"standings":[...],"has_all_standings"}`. A curve has `name`, `series`
// (null for a log), `total` (its count before thinning), `steps`, `values` (numbers, "nan", "inf" or "-inf") and
// `tail_step`. Its `lowest`, `highest` and `bad` are positions in `values`. A standing has a metric's `name` and
// `direction`, and under `min` and `max` what `compare --best` finds: `value`, `step`, `checkpoint` and
// `checkpoint_value`, and if `with_settings` is set, that save's own `settings`.
std::string curves_json(db::Connection& index, std::int64_t number, std::int64_t most_points, bool with_settings);

}  // namespace ckptdb::report
