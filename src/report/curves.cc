#include "report/curves.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <optional>
#include <tuple>

#include "analysis/compare/compare.h"
#include "model/recorded.h"
#include "model/words.h"
#include "report/json_text.h"
#include "util/location.h"
#include "util/text.h"
#include "util/utf8.h"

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

constexpr std::size_t kMostCurves = 200;
constexpr std::int64_t kFewestPoints = 25;  // A curve is left out rather than thinned to less.
constexpr std::size_t kMostNamesLeftOut = 5;

struct Curve {
  std::string name;
  std::optional<std::string> series;
  Amount logged_count;  // The index has thinned a logged curve already.
  Amount diverged_step;
  std::vector<CurvePoint> points{};
};

auto telling_rank(std::string_view name) {
  const std::string lower = lowercase(name);
  const std::vector<std::string> parts = words_of(name);
  int kind = words::kScore.has(lower) ? 1 : 3;
  if (words::kTiming.has_any(parts)) kind = 4;
  if (words::kLoss.has_any(parts)) kind = words::kLoss.has(parts.back()) ? 0 : 2;
  const bool is_numbered = std::any_of(name.begin(), name.end(), is_digit);
  const bool is_of_a_layer = is_numbered && words::kCurveOfLayer.has(lower);
  return std::tuple(is_of_a_layer, kind, is_numbered, std::count(name.begin(), name.end(), '/'));
}

std::vector<Curve> load_curves(db::Connection& index, std::int64_t number) {
  db::Statement& select = index.cached(R"(
    SELECT v.name, NULL AS series, p.step, p.value, p.non_finite, 0, v.point_count, v.diverged_step
    FROM ranked_experiments AS k CROSS JOIN curves AS v USING (experiment)
    CROSS JOIN curve_points AS p ON p.experiment = k.experiment AND p.name = v.name WHERE k.number = ?1
    UNION ALL
    SELECT m.name, l.series, l.step, m.value, m.non_finite, NOT l.is_good, NULL, NULL
    FROM listed AS l CROSS JOIN metrics AS m USING (checkpoint_id) WHERE l.number = ?1 AND m.source = m.checkpoint
    ORDER BY 1, 2, 3)");
  std::vector<Curve> curves;
  for (select.with(number); select.step();) {
    // A checkpoint with no step has no place on a line, so it gets a curve of its own.
    if (curves.empty() || curves.back().name != select.text(0) || curves.back().series != select.optional_text(1) ||
        !curves.back().points.back().step) {
      curves.push_back({std::string(select.text(0)), select.optional_text(1), select.amount(6), select.amount(7)});
    }
    const double non_finite = select.text(4) == "nan" ? NAN : select.text(4) == "inf" ? HUGE_VAL : -HUGE_VAL;
    curves.back().points.push_back({select.amount(2), select.real(3).value_or(non_finite), select.integer(5) != 0});
  }
  std::stable_sort(curves.begin(), curves.end(),
                   [](const Curve& a, const Curve& b) { return a.name != b.name && is_more_telling(a.name, b.name); });
  return curves;
}

std::string step_json(Amount step) { return step ? fmt::format("\"{}\"", *step) : "null"; }

std::string value_json(double value) {
  if (std::isnan(value)) return "\"nan\"";
  return std::isfinite(value) ? fmt::format("{:.7g}", value) : fmt::format("\"{}\"", value);
}

std::string curve_json(Curve curve, std::size_t most_points) {
  const std::int64_t total = curve.logged_count.value_or(std::ssize(curve.points));
  const std::vector<CurvePoint> points = thinned(std::move(curve.points), most_points);
  std::vector<std::string> steps;
  std::vector<std::string> values;
  std::vector<std::string> bad;
  Amount lowest;
  Amount highest;
  for (std::int64_t i = 0; i < std::ssize(points); ++i) {
    const double value = points[i].value;
    steps.push_back(step_json(points[i].step));
    values.push_back(value_json(value));
    if (points[i].is_bad) bad.push_back(std::to_string(i));
    if (std::isfinite(value) && (!lowest || value < points[*lowest].value)) lowest = i;
    if (std::isfinite(value) && (!highest || value > points[*highest].value)) highest = i;
  }
  const std::size_t tail = non_finite_tail(points);
  if (!curve.diverged_step && tail < points.size()) curve.diverged_step = points[tail].step;
  return JsonObject()
      .add("name", json_of(curve.name))
      .add("series", curve.series ? json_of(*curve.series) : "null")
      .add("total", std::to_string(total))
      .add("steps", json_list(steps))
      .add("values", json_list(values))
      .add("bad", json_list(bad))
      .add("lowest", json_of(lowest))
      .add("highest", json_of(highest))
      .add("tail_step", step_json(curve.diverged_step))
      .text();
}

// JavaScript would round a large integer, so integers are written as text.
std::string settings_json(const analysis::Settings& settings) {
  JsonObject json;
  for (const auto& [name, value] : settings) {
    const auto* integer = std::get_if<std::int64_t>(&value);
    json.add(name, integer != nullptr ? json_of(std::to_string(*integer)) : json_of(value));
  }
  return json.text();
}

std::string best_json(db::Connection& index, const std::string& location, const analysis::Goal& goal,
                      bool with_settings) {
  analysis::ComparedExperiment best{.location = location};
  analysis::find_best(index, goal, best);
  if (!best.best_value) return "null";
  JsonObject json;
  json.add("value", json_of(db::Value(*best.best_value))).add("step", step_json(best.best_step));
  if (best.checkpoint && best.checkpoint_value) {
    json.add("checkpoint", json_of(escape_bytes(relative_to(*best.checkpoint, location))))
        .add("checkpoint_value", json_of(db::Value(*best.checkpoint_value)));
  }
  if (const auto own = with_settings ? analysis::own_settings_of_best(index, best) : analysis::Settings(); !own.empty())
    json.add("settings", settings_json(own));
  return json.text();
}

std::string standing_json(db::Connection& index, const std::string& location, const std::string& metric,
                          bool with_settings) {
  return JsonObject()
      .add("name", json_of(metric))
      .add("direction", std::to_string(model::direction_of(metric)))
      .add("min", best_json(index, location, {metric, false}, with_settings))
      .add("max", best_json(index, location, {metric, true}, with_settings))
      .text();
}

std::string location_of_experiment(db::Connection& index, std::int64_t number) {
  std::string location;
  db::Statement& select = index.cached("SELECT experiment FROM ranked_experiments WHERE number = ?");
  for (select.with(number); select.step();) location = select.path(0);
  return location;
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

  // The non-finite tail is drawn as one band, so only its ends are kept.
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

bool is_more_telling(std::string_view a, std::string_view b) {
  const auto [first, second] = std::pair(telling_rank(a), telling_rank(b));
  return first != second ? first < second : natural_less(a, b);
}

std::string curves_json(db::Connection& index, std::int64_t number, std::int64_t most_points, bool with_settings) {
  std::vector<Curve> curves = load_curves(index, number);
  std::vector<std::int64_t> sizes;
  std::int64_t needed = 0;
  for (const Curve& curve : curves) {
    needed += std::min<std::int64_t>(std::ssize(curve.points), kFewestPoints);
    if (sizes.size() == kMostCurves || needed > most_points) break;
    sizes.push_back(std::ssize(curve.points));
  }
  const std::int64_t share = fair_share(sizes, most_points);
  std::vector<std::string> kept;
  std::vector<std::string> left_out;
  std::vector<std::string> standings;
  const std::string location = location_of_experiment(index, number);
  bool has_all_standings = true;
  std::string last_name;
  for (Curve& curve : curves) {
    // A standing is small, so a score keeps its standing even if its curve is left out.
    if (standings.empty() || curve.name != last_name) {
      const bool has_room =
          kept.size() < sizes.size() || (model::direction_of(curve.name) != 0 && standings.size() < 2 * sizes.size());
      if (has_room) standings.push_back(standing_json(index, location, curve.name, with_settings));
      has_all_standings &= has_room;
    }
    last_name = curve.name;
    if (kept.size() < sizes.size()) {
      kept.push_back(curve_json(std::move(curve), share));
    } else if (left_out.size() < kMostNamesLeftOut) {
      left_out.push_back(json_of(curve.name));
    }
  }
  return JsonObject()
      .add("total", std::to_string(curves.size()))
      .add("left_out", json_list(left_out))
      .add("curves", json_list(kept))
      .add("standings", json_list(standings))
      .add("has_all_standings", has_all_standings ? "true" : "false")
      .text();
}

}  // namespace ckptdb::report
