#include "util/parallel/executor.h"

#include <gtest/gtest.h>
#include <oneapi/tbb/global_control.h>

#include <functional>
#include <latch>

namespace ckptdb::test {
namespace {

constexpr auto kTbbThreads = tbb::global_control::max_allowed_parallelism;

std::size_t tbb_limit() { return tbb::global_control::active_value(kTbbThreads); }

std::unique_ptr<parallel::Task> task_of(std::function<void()> function) {
  struct Call final : parallel::Task {
    void run() override { function(); }
    std::function<void()> function;
  };
  auto task = std::make_unique<Call>();
  task->function = std::move(function);
  return task;
}

std::size_t tbb_limit_during_run(unsigned jobs, unsigned thread_limit) {
  const auto executor = parallel::make_tbb_executor();
  executor->limit_threads(thread_limit);
  std::size_t seen = 0;
  executor->run(task_of([&] { seen = tbb_limit(); }), jobs);
  return seen;
}

TEST(Executor, NeverLowersTheDefaultLimit) {
  const std::size_t usual = tbb_limit();
  EXPECT_EQ(tbb_limit_during_run(1, 0), usual);
  EXPECT_EQ(tbb_limit_during_run(usual + 4, 1), usual);
}

TEST(Executor, NeverLowersALimitThatItsHostHasRaised) {
  const std::size_t raised = tbb_limit() + 6;
  const tbb::global_control host(kTbbThreads, raised);
  EXPECT_EQ(tbb_limit_during_run(1, 0), raised);
  EXPECT_EQ(tbb_limit_during_run(raised + 4, 2), raised);
}

TEST(Executor, RaisesTheLimitOnlyAsFarAndAsLongAsItNeeds) {
  const std::size_t usual = tbb_limit();
  EXPECT_EQ(tbb_limit_during_run(usual + 4, 0), usual + 4);
  EXPECT_EQ(tbb_limit_during_run(usual + 4, usual + 2), usual + 2);
  EXPECT_EQ(tbb_limit(), usual);
}

TEST(Executor, RunsMoreBlockingTasksAtOnceThanThereAreCores) {
  const auto jobs = static_cast<unsigned>(tbb_limit() + 3);
  const auto executor = parallel::make_tbb_executor();
  std::latch all_started(jobs);
  const auto spawn_all = [&] {
    for (unsigned i = 0; i < jobs; ++i) executor->spawn(task_of([&] { all_started.arrive_and_wait(); }));
  };
  executor->run(task_of(spawn_all), jobs);
  EXPECT_TRUE(all_started.try_wait());
}

}  // namespace
}  // namespace ckptdb::test
