#include <unistd.h>

#include <atomic>
#include <functional>

#include "support/archive.h"
#include "support/manual_clock.h"
#include "support/tensor_files.h"
#include "util/location.h"
#include "util/memory_gate.h"
#include "util/text.h"

static std::atomic<bool> has_hung_thread = false;

// The tasks behind a thread that hangs are never run or freed, and LeakSanitizer cannot see oneTBB's pointers to them.
// NOLINTNEXTLINE(bugprone-reserved-identifier): LeakSanitizer calls it by this name.
extern "C" int __lsan_is_turned_off() { return has_hung_thread ? 1 : 0; }

namespace ckptdb::test {
namespace {

class Hangs : public ArchiveTest {
 protected:
  Hangs() {
    for (const char* path : {"a/1", "stuck/1", "z/1"}) put(path);
  }

  // Such calls never return, and each moves the clock on. Their threads outlive the test, so they use nothing of it
  // once they hang.
  void hang(std::function<bool(Call, const std::string&)> should_hang) {
    hooks.before = [this, should_hang = std::move(should_hang)](Call call, const std::string& location) {
      if (!should_hang(call, location)) return Result<>();
      MemoryGate::admit(SIZE_MAX);
      ++hung_calls;
      has_hung_thread = true;
      time.advance(std::chrono::hours(1));
      while (true) ::pause();
    };
  }

  void hang_under(Call kind, const std::string& path) {
    hang([kind, top = at(path)](Call call, const std::string& location) {
      return call == kind && is_within(location, top);
    });
  }

  ManualClock time;
  std::atomic<int> hung_calls = 0;
};

TEST_F(Hangs, AReadThatHangsIsNamedAndTheRestIsPublished) {
  hang_under(Call::read, "stuck");
  Lines named;
  std::string told_to_others;
  environment.on_waiting = [&](const std::string& location) {
    named.push_back(location);
    if (told_to_others.empty()) told_to_others = read_file(db + "-lock");
  };
  EXPECT_FALSE(index({.jobs = 1}).saw_everything);
  ASSERT_FALSE(named.empty());
  EXPECT_TRUE(is_within(named.front(), at("stuck/1")));
  EXPECT_TRUE(contains(told_to_others, named.front()));
  EXPECT_EQ(statuses(), (Lines{"~/a/1|complete", "~/stuck/1|unreadable", "~/z/1|complete"}));
  EXPECT_EQ(rows("SELECT DISTINCT code FROM problems"), Lines{"io_error"});
  EXPECT_EQ(last_scan(), "partial|3|0|0|0");

  // The hung thread held the only slot for a huge buffer.
  const MemoryGate gate;
  MemoryGate::admit(SIZE_MAX);
  hooks = {};
  EXPECT_TRUE(index().saw_everything);
  EXPECT_EQ(difference_from(fresh_state()), "");
}

TEST_F(Hangs, AShardThatHangsAmongManyMakesOnlyItsCheckpointUnreadable) {
  for (int shard = 10; shard <= 29; ++shard) {
    const std::string header =
        R"({"w)" + std::to_string(shard) + R"(":{"dtype":"U8","shape":[1],"data_offsets":[0,1]}})";
    write_file(at("wide/step_1/model-000" + std::to_string(shard) + "-of-00029.safetensors"),
               safetensors_header(header) + "x");
  }
  hang_under(Call::read, "wide/step_1/model-00020-of-00029.safetensors");
  EXPECT_FALSE(index({.jobs = 4}).saw_everything);
  EXPECT_EQ(rows("SELECT checkpoint FROM checkpoints WHERE status = 'complete' ORDER BY 1"),
            (Lines{"~/a/1", "~/stuck/1", "~/z/1"}));
  EXPECT_EQ(rows("SELECT DISTINCT checkpoint FROM problems WHERE code = 'io_error'"), Lines{"~/wide/step_1"});
}

TEST_F(Hangs, AListingThatHangsKeepsItsRows) {
  index();
  put("z/2");
  hang_under(Call::list, "stuck");
  EXPECT_FALSE(index({.jobs = 1}).saw_everything);
  EXPECT_EQ(hung_calls, 1);
  EXPECT_EQ(checkpoints(), (Lines{"~/a/1", "~/stuck/1", "~/z/1", "~/z/2"}));
  EXPECT_EQ(problems(), Lines{"~/stuck|io_error"});
}

TEST_F(Hangs, ARootThatHangsFailsAndTheOthersAreScanned) {
  index({.roots = {at("stuck"), at("z")}});
  hang([top = at("stuck")](Call, const std::string& location) { return is_within(location, top); });
  EXPECT_FALSE(index({.roots = {at("stuck"), at("z")}, .jobs = 1}).saw_everything);
  EXPECT_EQ(rows("SELECT root, status, checkpoint_count FROM roots ORDER BY 1"),
            (Lines{"~/stuck|failed|1", "~/z|ok|1"}));
}

}  // namespace
}  // namespace ckptdb::test
