#include "report/thinning.h"

#include <algorithm>
#include <cmath>
#include <optional>

namespace ckptdb::report {
namespace {

void mark_stretch(std::span<const CurvePoint> points, std::size_t first, std::size_t end, std::vector<bool>& is_kept) {
  std::optional<std::size_t> lowest;
  std::optional<std::size_t> highest;
  std::optional<std::size_t> bad;
  std::optional<std::size_t> non_finite;
  for (std::size_t i = first; i < end; ++i) {
    const double value = points[i].value;
    if (!std::isfinite(value)) {
      non_finite = non_finite.value_or(i);
      continue;
    }
    if (!lowest || value < points[*lowest].value) lowest = i;
    if (!highest || value > points[*highest].value) highest = i;
    if (!bad && points[i].is_bad) bad = i;
  }
  for (const std::optional<std::size_t>& position : {lowest, highest, bad, non_finite}) {
    if (position) is_kept[*position] = true;
  }
}

}  // namespace

std::int64_t fair_share(std::vector<std::int64_t> sizes, std::int64_t total) {
  std::sort(sizes.begin(), sizes.end());
  for (std::size_t i = 0; i < sizes.size(); ++i) {
    const std::int64_t share = total / static_cast<std::int64_t>(sizes.size() - i);
    if (sizes[i] > share) return share;
    total -= sizes[i];
  }
  return INT64_MAX;
}

std::size_t non_finite_tail(std::span<const CurvePoint> points) {
  std::size_t start = points.size();
  while (start > 0 && !std::isfinite(points[start - 1].value)) --start;
  return start;
}

std::vector<CurvePoint> thinned(std::vector<CurvePoint> points, std::size_t most) {
  const std::size_t count = points.size();
  if (count <= most) return points;
  const std::size_t tail = non_finite_tail(points);
  std::vector<bool> is_kept(count);
  is_kept.front() = is_kept.back() = true;
  if (tail > 0) is_kept[tail - 1] = true;
  if (tail < count) is_kept[tail] = true;

  // The tail is drawn as one band, so it needs no more than its ends.
  const std::size_t stretches = std::max<std::size_t>(most / 2, 1);
  for (std::size_t i = 0; i < stretches; ++i) {
    mark_stretch(points, tail * i / stretches, tail * (i + 1) / stretches, is_kept);
  }
  std::vector<CurvePoint> kept;
  for (std::size_t i = 0; i < count; ++i) {
    if (is_kept[i]) kept.push_back(points[i]);
  }
  return kept;
}

}  // namespace ckptdb::report
