#include "model/experiments/log_match.h"

#include <gtest/gtest.h>

#include <vector>

namespace ckptdb::model {
namespace {

using enum Axis;
using enum LogMatch;

LogMatch log_match(std::string_view series, const std::vector<std::int64_t>& numbers, LoggedNumbers log,
                   bool are_certain = true) {
  return match_between({series, numbers, are_certain}, log);
}

TEST(LogMatch, StepsMatchALogOfStepsHoweverLongItGoesOn) {
  const std::vector<std::int64_t> best{400};
  EXPECT_EQ(match_between({"epoch-step.ckpt", best, true, true}, {unstated, 49, 90'000}), same_or_before);
  EXPECT_EQ(log_match("step", {400}, {steps, 49, 90'000}), same_or_before);
  EXPECT_EQ(log_match("iter", {100, 900}, {steps, 0, 100}), same_or_before);
}

TEST(LogMatch, StepsDoNotMatchALogThatMayCountMoreFinely) {
  EXPECT_EQ(log_match("iter", {10, 20, 30}, {steps, 0, 3000}), not_shown);
  EXPECT_EQ(log_match("step", {100, 200, 300}, {unstated, 0, 1200}), not_shown);
  EXPECT_EQ(log_match("epoch_iter", {20, 50, 70}, {steps, 0, 299}), not_shown);
  EXPECT_EQ(log_match("checkpoint", {10, 20, 30}, {steps, 0, 49}), not_shown);
}

TEST(LogMatch, SmallNumbersNeedTheirOriginShown) {
  EXPECT_EQ(log_match("checkpoint", {2, 5, 8}, {unstated, 0, 9}), not_shown);
  EXPECT_EQ(log_match("checkpoint", {7, 8, 9}, {unstated, 1, 10}), not_shown);
  EXPECT_EQ(log_match("epoch", {3, 4}, {epochs, 1, 4}), not_shown);
}

TEST(LogMatch, StepsDoNotMatchACurveByEpoch) {
  EXPECT_EQ(log_match("step", {100, 200}, {epochs, 1, 200}), not_shown);
  EXPECT_EQ(log_match("step", {100, 10'000}, {unstated, 0, 199}), not_shown);
}

TEST(LogMatch, EpochsMatchOnlyALogWithTheSameStartAndEnd) {
  EXPECT_EQ(log_match("epoch.pt", {0, 2, 4}, {epochs, 0, 4}), same_number);
  EXPECT_EQ(log_match("epoch.pt", {5, 10}, {unstated, 1, 10}), same_number);
  EXPECT_EQ(log_match("epoch.pt", {1, 2, 3}, {steps, 1, 3}), not_shown);
  EXPECT_EQ(log_match("epoch.pt", {1, 2, 3}, {unstated, 1, 300}), not_shown);
  EXPECT_EQ(log_match("epoch.pt", {2, 4}, {epochs, 0, 4}), not_shown);
  EXPECT_EQ(log_match("checkpoint", {3, 4}, {epochs, 1, 5}), not_shown);
}

TEST(LogMatch, BareNumbersMatchALogThatEndsNearThem) {
  EXPECT_EQ(log_match("", {1000, 2000}, {unstated, 0, 2999}), same_or_before);
  EXPECT_EQ(log_match("", {10, 20}, {steps, 10, 4000}), not_shown);
  EXPECT_EQ(log_match("", {100, 5000}, {unstated, 1, 200}), not_shown);
  EXPECT_EQ(log_match("checkpoint", {1, 2, 3}, {unstated, 0, 2}), not_shown);
  EXPECT_EQ(log_match("checkpoint", {1, 2, 3}, {steps, 1, 3}), same_number);
  EXPECT_EQ(log_match("resnet.pt", {50}, {unstated, 0, 89}, false), not_shown);
}

// Each run saves at the end of every `interval` epochs, and logs once for each epoch or for each step.
TEST(LogMatch, NoFinishedRunThatSavesByEpochGetsAnotherEpochsPoint) {
  for (int shape = 0; shape < 2 * 2 * 3 * 3 * 12; ++shape) {
    const int save_origin = shape % 2;
    const int log_origin = shape / 2 % 2;
    const int points_per_epoch = std::vector{1, 3, 100}[shape / 4 % 3];
    const int interval = 1 + shape / 12 % 3;
    const int epoch_count = 4 + shape / 36;
    std::vector<std::int64_t> numbers;
    for (int number = save_origin; number < save_origin + epoch_count; ++number) {
      if (number % interval == 0) numbers.push_back(number);
    }
    const LoggedNumbers log{unstated, log_origin, log_origin + epoch_count * points_per_epoch - 1};
    if (points_per_epoch == 1 && save_origin == log_origin) continue;
    EXPECT_EQ(log_match("epoch", numbers, log), not_shown) << shape;
  }
}

}  // namespace
}  // namespace ckptdb::model
