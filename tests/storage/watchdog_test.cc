#include "storage/watchdog.h"

#include <gtest/gtest.h>

#include <deque>

#include "support/manual_clock.h"

namespace ckptdb::test {
namespace {

using storage::Activity;
using storage::Watchdog;

class WatchdogTest : public testing::Test {
 protected:
  bool may_call(const std::string& location) {
    return watchdog.hand_over(location, [] { return Result<>(); }).has_value();
  }

  ManualClock time;
  Watchdog watchdog{60, {}};
};

TEST_F(WatchdogTest, ALongCallThatShowsProgressIsNotHung) {
  const std::string location = "/data/huge";
  watchdog.call_directly(location, [&] {
    for (int step = 0; step < 5; ++step) {
      time.advance(std::chrono::seconds(59));
      EXPECT_FALSE(watchdog.poll());
      Activity::note();
      EXPECT_FALSE(watchdog.poll());
    }
    time.advance(std::chrono::seconds(60));
    EXPECT_TRUE(watchdog.poll());
  });
  EXPECT_FALSE(may_call("/data/huge/file"));
  EXPECT_TRUE(may_call("/data/huge2"));
}

TEST_F(WatchdogTest, ADirectoryWithManyHangsIsGivenUpWhole) {
  std::deque<std::string> locations;
  Activity activity;
  std::deque<Watchdog::Watch> watches;
  while (watches.size() < 40) {
    watches.emplace_back(watchdog, locations.emplace_back("/data/dead/run" + std::to_string(watches.size())), activity,
                         true);
  }
  time.advance(std::chrono::minutes(1));
  EXPECT_TRUE(watchdog.poll());
  EXPECT_FALSE(may_call("/data/dead/another"));
  EXPECT_TRUE(may_call("/data/alive"));
}

}  // namespace
}  // namespace ckptdb::test
