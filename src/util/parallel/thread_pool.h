#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <mutex>
#include <thread>
#include <vector>

namespace ckptdb::parallel {

// Threads for tasks that wait on storage, started as they are needed. Their number bounds the calls in flight.
class ThreadPool {
 public:
  explicit ThreadPool(std::size_t most) : most_(most) {}

  // Drops the tasks that have not started, and waits for the rest.
  ~ThreadPool();
  ThreadPool(const ThreadPool&) = delete;
  ThreadPool& operator=(const ThreadPool&) = delete;

  // `task` must not throw.
  void submit(std::function<void()> task);

  // How many more tasks could start at once.
  std::size_t spare();

 private:
  void work();

  const std::size_t most_;
  std::mutex mutex_;  // Guards all below.
  std::condition_variable wake_;
  std::deque<std::function<void()>> waiting_;
  std::vector<std::thread> threads_;
  std::size_t unfinished_ = 0;
  bool is_closing_ = false;
};

}  // namespace ckptdb::parallel
