#pragma once

#include <atomic>
#include <future>
#include <memory>
#include <thread>

#include "scan/crawl/crawler.h"
#include "storage/watchdog.h"
#include "util/limits.h"

namespace ckptdb::scan {

// All that a crawl's threads use. They share in owning it, so that a crawl that hangs can be left behind.
struct CrawlState {
  std::shared_ptr<storage::Source> source;
  storage::RootContext context;
  db::Known known;
  std::unique_ptr<parallel::Executor> own_executor = parallel::make_tbb_executor();
  RecordQueue records{4 * limits::kMiB};
  Progress progress{};
  std::atomic<bool> stop = false;
};

// A crawl on other threads. It closes the queue of records when it is done.
class RunningCrawl {
 public:
  // `job` must refer only to `state`, and to what outlives every crawl.
  RunningCrawl(std::shared_ptr<CrawlState> state, Crawl job, storage::Watchdog& watchdog);

  // Stops the crawl, and waits for it unless it hangs.
  ~RunningCrawl();
  RunningCrawl(const RunningCrawl&) = delete;
  RunningCrawl& operator=(const RunningCrawl&) = delete;

  [[nodiscard]] bool has_hung() { return has_hung_ = has_hung_ || watchdog_.poll(); }

  // Call it once the queue is closed. It throws what the crawl threw.
  Gaps finish() { return gaps_.get(); }

 private:
  std::shared_ptr<CrawlState> state_;
  storage::Watchdog& watchdog_;
  std::future<Gaps> gaps_;
  std::thread thread_;
  bool has_hung_ = false;
};

}  // namespace ckptdb::scan
