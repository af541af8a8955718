#include "model/health/divergence.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>

#include "util/location.h"

namespace ckptdb::model {
namespace {

// Follows one metric from step to step.
struct MetricHistory {
  std::optional<std::size_t> bad_since;  // Empty while the metric is finite.
  double first_bad_value = 0;
  bool was_finite = false;
  int bad_count = 0;
  int longest_nan_gap = 0;  // The most values in a row that began with NaN and were followed by a finite one.

  void add(std::size_t position, double value) {
    if (std::isfinite(value)) {
      if (std::isnan(first_bad_value)) longest_nan_gap = std::max(longest_nan_gap, bad_count);
      was_finite = true;
      bad_since.reset();
      bad_count = 0;
    } else if (bad_count++ == 0) {
      bad_since = position;
      first_bad_value = value;
    }
  }

  // Some jobs write NaN for "not measured", so a gap that is no longer than an earlier one proves nothing.
  [[nodiscard]] bool has_diverged() const { return was_finite && bad_count > longest_nan_gap; }
};

std::string_view non_finite_text(double value) {
  if (std::isnan(value)) return "NaN";
  return value > 0 ? "inf" : "-inf";
}

}  // namespace

std::optional<NonFiniteMetric> find_non_finite_metric(Series series) {
  std::map<std::string_view, MetricHistory> histories;
  for (std::size_t i = 0; i < series.size(); ++i) {
    for (const auto& [name, value] : series[i]->metrics) histories[name].add(i, value);
  }
  const bool has_diverged = std::ranges::any_of(histories, [](auto& one) { return one.second.has_diverged(); });
  std::erase_if(histories,
                [&](auto& one) { return has_diverged ? !one.second.has_diverged() : !one.second.bad_since; });
  if (histories.empty()) return std::nullopt;

  const auto& [name, first] = *std::ranges::min_element(histories, {}, [](auto& one) { return one.second.bad_since; });
  std::string description = fmt::format("{} has been {} since {}", name, non_finite_text(first.first_bad_value),
                                        name_of(series[*first.bad_since]->location));
  if (const std::size_t others = histories.size() - 1; others > 0) {
    description += fmt::format(", and {} more {} not finite", others, others > 1 ? "are" : "is");
  }
  return NonFiniteMetric{*first.bad_since, has_diverged, description + "."};
}

}  // namespace ckptdb::model
