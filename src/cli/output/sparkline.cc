#include "cli/output/sparkline.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <vector>

namespace ckptdb::cli {
namespace {

// The mean of the finite values in each column, or NaN if it has only others. A column with no point repeats the last.
std::vector<double> column_means(std::span<const model::Point> points, std::size_t width) {
  const auto first = static_cast<double>(points.front().step);
  const double steps = std::max(static_cast<double>(points.back().step) - first, 1.0);
  const auto column_of = [&](const model::Point& point) {
    return std::min(
        static_cast<std::size_t>((static_cast<double>(point.step) - first) / steps * static_cast<double>(width)),
        width - 1);
  };
  std::vector<double> means;
  for (auto point = points.begin(); point != points.end();) {
    const std::size_t column = column_of(*point);
    double mean = std::numeric_limits<double>::quiet_NaN();
    for (double count = 0; point != points.end() && column_of(*point) == column; ++point) {
      if (!std::isfinite(point->value)) continue;
      ++count;
      mean = count == 1 ? point->value : mean - mean / count + point->value / count;
    }
    means.resize(column, means.empty() ? mean : means.back());
    means.push_back(mean);
  }
  return means;
}

}  // namespace

std::string sparkline(std::span<const model::Point> points, std::size_t width) {
  if (points.empty()) return "";
  const std::vector<double> means = column_means(points, std::min(width, points.size()));
  double low = std::numeric_limits<double>::infinity();
  double high = -low;
  for (const double mean : means) {
    low = std::fmin(low, mean);
    high = std::fmax(high, mean);
  }
  constexpr std::array kBars = {"▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"};
  const double half_range = high / 2 - low / 2;  // The whole range may be too large for a double.
  std::string line;
  for (const double mean : means) {
    const double height = half_range > 0 ? (mean / 2 - low / 2) / half_range : 0.5;
    line += std::isfinite(mean) ? kBars[std::lround(height * (kBars.size() - 1))] : "×";
  }
  return line;
}

}  // namespace ckptdb::cli
