#include <future>
#include <numeric>
#include <thread>

#include "support/archive.h"
#include "support/fixtures.h"
#include "support/thread_executor.h"

namespace ckptdb::test {
namespace {

class Threads : public ArchiveTest {
 protected:
  Threads() {
    environment.executor = &executor;
    environment.first_save_seconds = 0;
    environment.on_progress = [this](const scan::Progress& progress) { checkpoints_seen = progress.checkpoints; };
    put("run", "manager-metrics");
    link("run/best", "10");
    link("cases", fixture("cases"));
    index(on_threads(1));
    expected = present_state(db);
    fs::remove(db);
  }

  static scan::Request on_threads(unsigned jobs) { return {.options = {.follow_symlinks = true}, .jobs = jobs}; }

  ThreadExecutor executor;
  Lines expected;
  std::int64_t checkpoints_seen = 0;
};

TEST_F(Threads, AFirstScanAndARescanGiveTheViewsOfOneThread) {
  for (int night = 0; night < 2; ++night) {
    index(on_threads(16));
    EXPECT_EQ(difference_from(expected), "");
  }
  EXPECT_GT(checkpoints_seen, 50);
}

TEST_F(Threads, FaultsOnManyThreadsAreHealed) {
  hooks.before = [&](Call, const std::string& location) {
    const bool fails = location.size() > root.size() + 6 && hash_of(location.substr(root.size())).low % 10 == 0;
    return fails ? fail(Cause::io, "The test broke it") : Result<>();
  };
  EXPECT_FALSE(index(on_threads(16)).saw_everything);
  hooks = {};
  index(on_threads(16));
  EXPECT_EQ(difference_from(expected), "");
}

TEST_F(Threads, AStoppedScanResumes) {
  std::atomic<bool> stop = false;
  std::atomic<int> reads = 0;
  environment.stop = &stop;
  hooks.before = [&](Call call, const std::string&) {
    if (call == Call::read && ++reads == 100) stop = true;
    return Result<>();
  };
  EXPECT_THROW(index(on_threads(16)), scan::Stopped);
  hooks = {};
  stop = false;
  EXPECT_TRUE(index(on_threads(16)).resumed);
  EXPECT_EQ(difference_from(expected), "");
}

TEST_F(Threads, AFailingWriterEndsTheCrawl) {
  environment.on_progress = [](const scan::Progress&) { throw Fatal("the disk is full"); };
  EXPECT_EQ(failure_of(on_threads(16)), "the disk is full");
  EXPECT_FALSE(fs::exists(db));
}

TEST(Queue, DeliversEachValueOnceInBoundedBatches) {
  parallel::BatchQueue<int> queue(100);
  std::jthread closer([&] {
    std::vector<std::jthread> producers;
    for (int first = 0; first < 8; ++first) {
      producers.emplace_back([&, first] {
        for (int value = first; value < 2000; value += 8) queue.push(value, value % 100 == 0 ? 5000 : 10);
      });
    }
    producers.clear();
    queue.close();
  });
  std::vector<int> values;
  while (const auto batch = queue.take(std::chrono::milliseconds(10))) {
    EXPECT_LE(batch->size(), 10U);
    values.insert(values.end(), batch->begin(), batch->end());
  }
  std::vector<int> all(2000);
  std::iota(all.begin(), all.end(), 0);
  std::sort(values.begin(), values.end());
  EXPECT_EQ(values, all);
}

TEST(Queue, ClosingFreesAProducerThatWaitsForRoom) {
  parallel::BatchQueue<int> queue(1);
  queue.push(1, 1);
  const std::future<void> pushed = std::async(std::launch::async, [&] { queue.push(2, 1); });
  while (queue.waiting_producers() == 0) std::this_thread::yield();
  queue.close();
  // The limit only turns a hang into a failure. The take() below frees the producer in any case.
  EXPECT_EQ(pushed.wait_for(std::chrono::seconds(20)), std::future_status::ready);
  EXPECT_EQ(queue.take({}), std::vector{1});
  EXPECT_EQ(queue.take({}), std::nullopt);
}

}  // namespace
}  // namespace ckptdb::test
