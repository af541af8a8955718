#pragma once

#include <condition_variable>
#include <mutex>
#include <thread>
#include <vector>

#include "util/parallel/executor.h"

namespace ckptdb::test {

// Plain threads, for where oneTBB cannot be used: under ThreadSanitizer, and after fork().
class ThreadExecutor final : public parallel::Executor {
 public:
  void run(std::unique_ptr<parallel::Task> first, unsigned jobs) override {
    spawn(std::move(first));
    std::vector<std::jthread> threads;
    while (threads.size() < jobs) threads.emplace_back([this] { work(); });
  }

  void spawn(std::unique_ptr<parallel::Task> task) override {
    const std::scoped_lock lock(mutex_);
    waiting_.push_back(std::move(task));
    ++unfinished_;
    changed_.notify_one();
  }

 private:
  void work() {
    std::unique_lock lock(mutex_);
    while (true) {
      changed_.wait(lock, [&] { return !waiting_.empty() || unfinished_ == 0; });
      if (waiting_.empty()) return;
      std::unique_ptr<parallel::Task> task = std::move(waiting_.back());
      waiting_.pop_back();
      lock.unlock();
      run_here(*task);
      task.reset();
      lock.lock();
      if (--unfinished_ == 0) changed_.notify_all();
    }
  }

  std::mutex mutex_;  // Guards all below.
  std::condition_variable changed_;
  std::vector<std::unique_ptr<parallel::Task>> waiting_;
  std::size_t unfinished_ = 0;
};

}  // namespace ckptdb::test
