#include "checkpoint/experiment/series.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <random>

namespace ckptdb::test::series_test {
namespace {

using model::Point;

model::Curve curve_of(const std::vector<Point>& writes, const std::vector<std::int64_t>& steps = {},
                      std::size_t* most_waiting = nullptr) {
  experiment::Series series(steps);
  for (const Point& write : writes) series.add(write);
  if (series.needs_replay()) {
    series.start_replay();
    for (const Point& write : writes) {
      series.replay(write);
      if (most_waiting != nullptr) *most_waiting = std::max(*most_waiting, series.waiting_count());
    }
  }
  return std::move(series).finish(50);
}

// The last point at `step` or the one before, as the index looks it up.
std::optional<double> value_near(const std::map<std::int64_t, double>& points, std::int64_t step) {
  if (points.contains(step)) return points.at(step);
  return points.contains(step - 1) ? std::optional(points.at(step - 1)) : std::nullopt;
}

TEST(Series, AgreesWithAMapOfAllPoints) {
  for (unsigned seed = 0; seed < 30; ++seed) {
    std::mt19937 random(seed);
    std::vector<Point> writes;
    std::map<std::int64_t, double> all;
    for (std::int64_t step = 0; writes.size() < 3 + seed * seed * 3; step += random() % 4) {
      if (seed % 3 != 0 && random() % 400 == 0) step -= random() % 900;
      writes.push_back({step, all[step] = static_cast<double>(random() % 500)});
    }
    const std::vector<std::int64_t> steps = {0, 1, 2, 100, 101, 500, 777, 2000};
    const model::Curve curve = curve_of(writes, steps);
    std::map<std::int64_t, double> kept;
    for (const Point& point : curve.points) EXPECT_EQ(kept[point.step] = point.value, all.at(point.step));

    const auto value_of = [](const auto& point) { return point.second; };
    const auto lowest = std::ranges::min_element(all, {}, value_of);
    const auto highest = std::ranges::max_element(all, {}, value_of);
    EXPECT_EQ(curve.point_count, std::ssize(all)) << seed;
    EXPECT_EQ(curve.last.value, all.rbegin()->second) << seed;
    EXPECT_EQ(curve.lowest->step, lowest->first) << seed;
    EXPECT_EQ(curve.highest->step, highest->first) << seed;
    for (const std::int64_t step : {all.begin()->first, all.rbegin()->first, lowest->first, highest->first}) {
      EXPECT_TRUE(kept.contains(step)) << seed;
    }
    for (const std::int64_t step : steps) EXPECT_EQ(value_near(kept, step), value_near(all, step)) << seed;
    EXPECT_LE(std::ranges::count_if(curve.points, &Point::is_shown), 52) << seed;
  }
}

TEST(Series, DivergesOnlyIfAFiniteValueIsFollowedByANonFiniteEnd) {
  const model::Curve curve = curve_of({{1, 2}, {2, NAN}, {3, 1}, {4, INFINITY}, {5, NAN}});
  EXPECT_EQ(curve.non_finite_step, 2);
  EXPECT_EQ(curve.diverged_step, 4);
  EXPECT_EQ(curve.highest->value, 2);
  EXPECT_EQ(curve_of({{1, NAN}, {2, NAN}}).diverged_step, std::nullopt);
  EXPECT_FALSE(curve_of({{1, NAN}, {2, NAN}}).lowest);
  EXPECT_EQ(curve_of({{1, 1}, {2, NAN}, {3, NAN}, {2, 1}, {3, 1}}).non_finite_step, std::nullopt);
}

TEST(Series, HasNotDivergedWhileItsEndIsNoLongerThanAGapThatItCameBackFrom) {
  std::vector<Point> writes = {{1, 1}, {2, NAN}, {3, NAN}, {4, 1}, {5, INFINITY}, {6, 1}, {7, NAN}, {8, NAN}};
  EXPECT_EQ(curve_of(writes).diverged_step, std::nullopt);
  writes.push_back({9, NAN});
  EXPECT_EQ(curve_of(writes).diverged_step, 7);
}

TEST(Series, HoldsOnlyTheOverlapOfARestart) {
  std::vector<Point> writes;
  for (std::int64_t step = 0; step < 10'000; ++step) writes.push_back({step, 1});
  for (std::int64_t step = 9900; step < 20'000; ++step) writes.push_back({step, 2});
  std::size_t most_waiting = 0;
  EXPECT_EQ(curve_of(writes, {}, &most_waiting).highest->step, 9900);
  EXPECT_LT(most_waiting, 1500U);
}

}  // namespace
}  // namespace ckptdb::test::series_test
