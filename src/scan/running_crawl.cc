#include "scan/running_crawl.h"

#include <chrono>
#include <utility>

#include "util/memory_gate.h"

namespace ckptdb::scan {

RunningCrawl::RunningCrawl(std::shared_ptr<CrawlState> state, Crawl job, storage::Watchdog& watchdog)
    : state_(std::move(state)), watchdog_(watchdog) {
  std::packaged_task<Gaps()> task([job = std::move(job)] { return crawl(job); });
  gaps_ = task.get_future();
  thread_ = std::thread([state = state_, task = std::move(task)]() mutable {
    task();
    state->records.close();
  });
}

RunningCrawl::~RunningCrawl() {
  state_->stop = true;
  state_->records.close();
  while (gaps_.valid() && !has_hung()) {
    if (gaps_.wait_for(std::chrono::milliseconds(100)) == std::future_status::ready) break;
  }
  if (has_hung_) {
    thread_.detach();
    MemoryGate::forget_holders();
  } else {
    thread_.join();
  }
}

}  // namespace ckptdb::scan
