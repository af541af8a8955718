#include "checkpoint/experiment/collector.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <random>
#include <vector>

namespace ckptdb::test::collector_test {
namespace {

using model::Curve;
using model::Point;

// Reads the writes as a scan does: again if a restart fell where the curve was thinned, and then through the index.
Curve curve_of(const std::vector<Point>& writes, std::vector<std::int64_t> breaks = {}, const char* name = "loss") {
  for (int pass = 0;; ++pass) {
    std::ranges::sort(breaks);
    experiment::Collector collector(breaks);
    for (const Point& write : writes) collector.add(name, write, model::Axis::steps);
    const model::Curves curves = collector.finish();
    if (collector.wanted.empty() || pass == 1) return model::unpack(model::pack(curves)).at(name);
    for (const std::int64_t step : collector.wanted) breaks.insert(breaks.end(), {step - 1, step});
  }
}

std::vector<Point> from_one(const std::vector<double>& values) {
  std::vector<Point> writes;
  for (const double value : values) writes.push_back({std::ssize(writes) + 1, value});
  return writes;
}

std::vector<std::int64_t> steps_of(const std::vector<Point>& points) {
  std::vector<std::int64_t> steps(points.size());
  std::ranges::transform(points, steps.begin(), &Point::step);
  return steps;
}

class Restarts : public testing::TestWithParam<int> {};
INSTANTIATE_TEST_SUITE_P(Seeds, Restarts, testing::Range(1, 13));

TEST_P(Restarts, LeaveWhatAMapOfAllPointsWould) {
  std::mt19937 random(GetParam());
  const auto below = [&](std::int64_t end) { return static_cast<std::int64_t>(random() % end); };
  const std::int64_t interval = 1 + below(7);
  const std::int64_t length = GetParam() % 2 == 0 ? 60 : 5000;
  std::vector<Point> writes;
  std::map<std::int64_t, double> truth;
  for (std::int64_t attempt = 0, next = 0; attempt < 4; ++attempt) {
    truth.erase(truth.lower_bound(next * interval), truth.end());
    for (const std::int64_t end = next + 10 + below(length); next < end; ++next) {
      const double value = below(400) == 0 ? NAN : static_cast<double>(random()) / 7;
      writes.push_back({next * interval, value, 1'780'000'000'000 + std::ssize(writes)});
      truth[next * interval] = value;
    }
    next -= 2 + below(next - 2);
  }
  const std::int64_t saved = std::next(truth.begin(), below(std::ssize(truth)))->first;
  const Curve curve = curve_of(writes, {saved - 1, saved});
  const Curve::Figures figures = curve.figures();

  EXPECT_EQ(figures.count, std::ssize(truth));
  EXPECT_EQ(curve.last().step, truth.rbegin()->first);
  const auto first_nan = std::ranges::find_if(truth, [](const auto& one) { return std::isnan(one.second); });
  EXPECT_EQ(figures.non_finite_step, first_nan != truth.end() ? Amount(first_nan->first) : std::nullopt);
  EXPECT_EQ(curve.last_between(saved, saved).value().last.is_finite(), std::isfinite(truth[saved]));
  const std::vector<Point> shown = curve.points_to_show(256);
  for (const Point& point : shown) EXPECT_TRUE(!point.is_finite() || truth.at(point.step) == point.value);
  EXPECT_EQ(steps_of(shown), steps_of(curve_of(writes).points_to_show(256)));
  std::erase_if(truth, [](const auto& one) { return std::isnan(one.second); });
  const auto [lowest, highest] = std::ranges::minmax_element(truth, {}, [](const auto& one) { return one.second; });
  EXPECT_EQ(figures.lowest.value().step, lowest->first);
  EXPECT_EQ(figures.highest.value().step, highest->first);
  EXPECT_LT(curve.stretches.size(), 2100U);
}

TEST(Collector, KeepsPointsThatAreOnlyOutOfOrder) {
  EXPECT_EQ(curve_of({{100, 1}, {1000, 2}, {200, 3}, {2000, 4}, {300, 5}}).count(), 5);
  EXPECT_EQ(curve_of({{100, 1}, {1000, 2}, {200, 3}, {300, 4}, {400, 5}}, {}, "eval/loss").count(), 5);
  EXPECT_EQ(curve_of({{3, 1}, {2, 2}, {1, 3}}).count(), 3);
  EXPECT_EQ(curve_of({{1, 1}, {2, 2}, {3, 3}, {1, 9}}).figures().highest.value().step, 1);
}

TEST(Collector, LeavesOutAFinalEvaluationOfTheBestModel) {
  EXPECT_EQ(curve_of({{1, 3}, {2, 2}, {3, 4}, {3, 2}}, {}, "eval_loss").last().value, 4);
  EXPECT_EQ(curve_of({{1, 3}, {2, 2}, {3, 4}, {3, 5}}, {}, "eval_loss").last().value, 5);
}

TEST(Collector, KeepsThePointsAtRoundStepsOfALongCurve) {
  const Curve curve = curve_of(from_one(std::vector<double>(100'000, 1)));
  EXPECT_EQ(curve.last_between(34'999, 35'000).value().last.step, 35'000);
  EXPECT_FALSE(curve.last_between(34'776, 34'777));
}

TEST(Curve, SaysWhatACutWithinAStretchHasHidden) {
  std::vector<double> falling;
  for (int step = 5000; step > 0; --step) falling.push_back(step);
  Curve curve = curve_of(from_one(falling));
  curve.cut_from(4444);
  EXPECT_EQ(curve.figures().count, 4443);
  EXPECT_FALSE(curve.figures().lowest);
  EXPECT_EQ(curve.figures().highest.value().value, 5000);
}

TEST(Curve, DivergesOnlyIfAFiniteValueIsFollowedByANonFiniteEnd) {
  const auto diverged = [](const std::vector<double>& values) {
    return curve_of(from_one(values)).figures().diverged_step;
  };
  EXPECT_EQ(diverged({1, 2, NAN}), 3);
  EXPECT_EQ(diverged({1, INFINITY, INFINITY}), 2);
  EXPECT_EQ(diverged({1, 2, INFINITY}), std::nullopt);
  EXPECT_EQ(diverged({NAN, NAN}), std::nullopt);
  EXPECT_EQ(diverged({1, NAN, 2}), std::nullopt);
}

TEST(Curve, HasNotDivergedWhileItsEndIsNoLongerThanAGapThatItCameBackFrom) {
  for (const int rounds : {2, 3000}) {
    std::vector<double> values;
    for (int round = 0; round < rounds; ++round) values.insert(values.end(), {1, NAN, NAN, NAN});
    EXPECT_EQ(curve_of(from_one(values)).figures().diverged_step, std::nullopt);
    values.push_back(NAN);
    EXPECT_EQ(curve_of(from_one(values)).figures().diverged_step, 4 * rounds - 2);
  }
}

}  // namespace
}  // namespace ckptdb::test::collector_test
