#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "util/checked.h"

namespace ckptdb::report {

// The highest cap under which the sizes add up to no more than `total`. Only the largest sizes are then cut.
std::int64_t fair_share(std::vector<std::int64_t> sizes, std::int64_t total);

struct CurvePoint {
  Amount step;
  double value;         // May be NaN or infinite.
  bool is_bad = false;  // It comes from a checkpoint that is not good.
};

// The position of the first point from which no value is finite. It is the count if the last value is finite.
std::size_t non_finite_tail(std::span<const CurvePoint> points);

// Keeps about `most` points. Each stretch of the curve keeps its lowest, its highest, its first bad and its first
// non-finite point. The curve's ends stay too, and so do the two points between which its non-finite tail starts.
std::vector<CurvePoint> thinned(std::vector<CurvePoint> points, std::size_t most);

}  // namespace ckptdb::report
