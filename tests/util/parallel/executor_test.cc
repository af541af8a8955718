#include "util/parallel/executor.h"

#include <gtest/gtest.h>
#include <oneapi/tbb/global_control.h>
#include <sys/syscall.h>

#include <latch>
#include <set>
#include <stdexcept>
#include <thread>

#include "support/failing_calls.h"

namespace ckptdb::test {
namespace {

constexpr auto kTbbThreads = tbb::global_control::max_allowed_parallelism;

std::size_t tbb_limit() { return tbb::global_control::active_value(kTbbThreads); }

TEST(Executor, LeavesTheLimitOfItsHostAlone) {
  const std::size_t usual = tbb_limit();
  for (const unsigned jobs : {1U, 40U}) {
    std::size_t seen = 0;
    parallel::make_tbb_executor()->run(parallel::make_task([&] { seen = tbb_limit(); }), jobs);
    EXPECT_EQ(seen, usual);
  }
}

TEST(Executor, StartsMoreThreadsOnlyWhenItsLimitIsRaised) {
  const auto executor = parallel::make_tbb_executor();
  executor->limit_threads(1);
  std::set<std::thread::id> threads;
  const auto spawn_notes = [&] {
    for (int i = 0; i < 100; ++i)
      executor->spawn(parallel::make_task([&] { threads.insert(std::this_thread::get_id()); }));
  };
  executor->run(parallel::make_task(spawn_notes), 4);
  EXPECT_EQ(threads, std::set{std::this_thread::get_id()});

  std::latch all_started(4);
  const auto spawn_and_raise = [&] {
    for (int i = 0; i < 4; ++i) executor->spawn(parallel::make_task([&] { all_started.arrive_and_wait(); }));
    executor->limit_threads(4);
  };
  executor->run(parallel::make_task(spawn_and_raise), 4);
  EXPECT_TRUE(all_started.try_wait());
}

TEST(Executor, ThrowsWhatATaskThrewAndCanRunAgain) {
  const auto executor = parallel::make_tbb_executor();
  const auto spawn_failures = [&] {
    for (int i = 0; i < 50; ++i)
      executor->spawn(parallel::make_task([] { throw std::range_error("The test broke it"); }));
  };
  EXPECT_THROW(executor->run(parallel::make_task(spawn_failures), 8), std::range_error);
  bool has_run = false;
  executor->run(parallel::make_task([&] { has_run = true; }), 8);
  EXPECT_TRUE(has_run);
}

TEST(Executor, MakesDoWhenNoThreadCanBeStarted) {
  int done = 0;
  const auto run = [&] {
    const auto executor = parallel::make_tbb_executor();
    const auto spawn_all = [&] {
      for (int i = 0; i < 100; ++i) executor->spawn(parallel::make_task([&] { ++done; }));
    };
    executor->run(parallel::make_task(spawn_all), 64);
  };
  const auto without_clone = [&] { with_failing_call(SYS_clone, EAGAIN, run); };
  // With ENOSYS from clone3, the C library falls back to clone.
  constexpr int kClone3 = 435;  // It is the same on x86-64 and Arm, and older headers have no name for it.
  if (!with_failing_call(kClone3, ENOSYS, without_clone)) GTEST_SKIP() << "There are no seccomp filters.";
  EXPECT_EQ(done, 100);
}

TEST(Executor, RunsMoreBlockingTasksAtOnceThanThereAreCores) {
  const auto jobs = static_cast<unsigned>(tbb_limit() + 3);
  const auto executor = parallel::make_tbb_executor();
  std::latch all_started(jobs);
  const auto spawn_all = [&] {
    for (unsigned i = 0; i < jobs; ++i) executor->spawn(parallel::make_task([&] { all_started.arrive_and_wait(); }));
  };
  executor->run(parallel::make_task(spawn_all), jobs);
  EXPECT_TRUE(all_started.try_wait());
}

}  // namespace
}  // namespace ckptdb::test
