#include "report/run_metrics.h"

#include <fmt/core.h>

#include <algorithm>
#include <vector>

#include "report/json_text.h"
#include "util/text.h"

namespace ckptdb::report {
namespace {

constexpr std::size_t kMostCurves = 200;
constexpr std::size_t kMostPoints = 40'000;  // In all of a run's curves.

struct CurvePoint {
  Amount step;
  std::string value;  // As JSON.
  bool is_finite;
};

struct Curve {
  std::string name;
  std::string series;
  std::vector<CurvePoint> points{};
};

std::string curve_json(const Curve& curve, std::size_t most_points) {
  const std::vector<CurvePoint>& points = curve.points;
  const std::size_t stride = (points.size() + most_points - 1) / most_points;
  std::vector<std::string> steps;
  std::vector<std::string_view> values;
  bool shows_non_finite = false;  // Each stride keeps one non-finite value, so thinning never hides a divergence.
  for (std::size_t i = 0; i < points.size(); ++i) {
    if (i % stride == 0) shows_non_finite = false;
    const CurvePoint& point = points[i];
    if (i % stride != 0 && i + 1 < points.size() && (point.is_finite || shows_non_finite)) continue;
    shows_non_finite |= !point.is_finite;
    steps.push_back(point.step ? fmt::format("\"{}\"", *point.step) : "null");
    values.push_back(point.value);
  }
  return JsonObject()
      .add("name", json_of(curve.name))
      .add("series", json_of(curve.series))
      .add("total", std::to_string(points.size()))
      .add("steps", "[" + joined(steps, ",") + "]")
      .add("values", "[" + joined(values, ",") + "]")
      .text();
}

}  // namespace

std::string metrics_json(db::Connection& index, std::string_view run) {
  db::Statement& select = index.cached(R"(
    SELECT m.name, c.series, c.step, m.value, m.non_finite
    FROM checkpoints AS c CROSS JOIN metrics AS m USING (checkpoint_id)
    WHERE c.run = ? ORDER BY m.name, c.series, c.step, c.saved_at)");
  std::vector<Curve> curves;
  for (select.with(run); select.step();) {
    if (curves.empty() || curves.back().name != select.text(0) || curves.back().series != select.text(1)) {
      curves.push_back({std::string(select.text(0)), std::string(select.text(1))});
    }
    if (curves.size() > kMostCurves) continue;
    const std::optional<double> value = select.real(3);
    curves.back().points.push_back(
        {select.amount(2), value ? fmt::format("{:.7g}", *value) : json_of(select.value(4)), value.has_value()});
  }
  const std::size_t count = std::min(curves.size(), kMostCurves);
  std::vector<std::string> kept;
  for (std::size_t i = 0; i < count; ++i) kept.push_back(curve_json(curves[i], kMostPoints / count));
  return JsonObject().add("total", std::to_string(curves.size())).add("curves", "[" + joined(kept, ",") + "]").text();
}

}  // namespace ckptdb::report
