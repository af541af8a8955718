#include <fmt/format.h>

#include <atomic>
#include <latch>
#include <stdexcept>
#include <thread>

#include "support/archive.h"
#include "support/tensor_files.h"
#include "support/thread_executor.h"
#include "util/memory_gate.h"

namespace ckptdb::test {
namespace {

// A loop borrows the threads of its task's executor, and starts its own if there is none.
class ForEach : public testing::TestWithParam<bool> {
 protected:
  static void run(const std::function<void()>& function) {
    GetParam() ? ThreadExecutor().run(parallel::make_task(function), 4) : function();
  }
};

INSTANTIATE_TEST_SUITE_P(InATask, ForEach, testing::Bool());

TEST_P(ForEach, CallsEachNumberOnceInNestedLoops) {
  for (const std::size_t count : {0, 1, 2, 30}) {
    std::vector<int> calls(count * count);
    run([&] {
      parallel::for_each(count, [&](std::size_t outer) {
        parallel::for_each(count, [&](std::size_t inner) { ++calls[outer * count + inner]; });
      });
    });
    EXPECT_EQ(calls, std::vector(count * count, 1));
  }
}

TEST_P(ForEach, EndsAllCallsAndThenThrowsTheExceptionOfTheLowestNumber) {
  std::latch others_have_ended(19);
  std::string thrown;
  run([&] {
    try {
      parallel::for_each(20, [&](std::size_t number) {
        number == 0 ? others_have_ended.wait() : others_have_ended.count_down();
        throw std::range_error(std::to_string(number));
      });
    } catch (const std::range_error& error) {
      thrown = error.what();
    }
  });
  EXPECT_EQ(thrown, "0");
}

TEST_P(ForEach, CallsTakeTurnsWithTheCallersOnlySlotForAHugeBuffer) {
  std::atomic<int> holders = 0;
  std::atomic<int> held_alone = 0;
  const auto hold = [&](std::size_t) {
    MemoryGate::admit(SIZE_MAX);
    const bool is_alone = ++holders == 1;
    std::this_thread::yield();
    if (--holders == 0 && is_alone) ++held_alone;
  };
  // The second round would wait for ever if the first had not given the slot back.
  for (const bool caller_has_slot : {true, false}) {
    run([&] {
      const MemoryGate gate;
      if (caller_has_slot) MemoryGate::admit(SIZE_MAX);
      parallel::for_each(5, [&](std::size_t) { parallel::for_each(5, hold); });
      EXPECT_EQ(MemoryGate::current(), &gate);
    });
  }
  EXPECT_EQ(held_alone, 50);
}

class ManyFiles : public ArchiveTest {
 protected:
  void put_tensor(const std::string& path, int number, std::size_t data_bytes) const {
    const std::string header =
        fmt::format(R"({{"layers.{}.weight":{{"dtype":"F32","shape":[2],"data_offsets":[0,8]}}}})", number);
    write_file(at(path), safetensors_header(header) + std::string(data_bytes, '\0'));
  }

  ThreadExecutor executor;
};

TEST_F(ManyFiles, ShardsAndRanksThatAreReadSideBySideGiveTheViewsOfOneThread) {
  constexpr int kFiles = 40;
  for (const int step : {1, 2}) {
    std::string weight_map;
    for (int i = 1; i <= kFiles; ++i) {
      const std::size_t bytes = step == 2 && i % 13 == 0 ? 4 : 8;
      const std::string shard = fmt::format("model-{:05}-of-{:05}.safetensors", i, kFiles);
      weight_map += fmt::format(R"({}"layers.{}.weight":"{}")", i == 1 ? "" : ",", i, shard);
      put_tensor(fmt::format("shards/step_{}/{}", step, shard), i, bytes);
      put_tensor(fmt::format("ranks/step_{}/model_rank_{}.safetensors", step, i), i, bytes);
    }
    write_file(at(fmt::format("shards/step_{}/model.safetensors.index.json", step)),
               R"({"weight_map":{)" + weight_map + "}}");
  }
  environment.executor = &executor;
  index({.jobs = 1});
  EXPECT_EQ(statuses(), (Lines{"~/ranks/step_1|complete", "~/ranks/step_2|damaged", "~/shards/step_1|complete",
                               "~/shards/step_2|damaged"}));
  EXPECT_EQ(rows("SELECT count(*) FROM tensors WHERE step = 1"), Lines{"80"});
  const Lines expected = present_state(db);
  fs::remove(db);
  index({.jobs = 8});
  EXPECT_EQ(difference_from(expected), "");
}

}  // namespace
}  // namespace ckptdb::test
