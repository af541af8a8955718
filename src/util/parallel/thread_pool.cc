#include "util/parallel/thread_pool.h"

#include <algorithm>

namespace ckptdb::parallel {

ThreadPool::~ThreadPool() {
  {
    const std::scoped_lock lock(mutex_);
    is_closing_ = true;
  }
  wake_.notify_all();
  for (std::thread& thread : threads_) thread.join();
}

void ThreadPool::submit(std::function<void()> task) {
  const std::scoped_lock lock(mutex_);
  if (is_closing_) return;
  try {
    if (threads_.size() < std::min(most_, unfinished_ + 1)) threads_.emplace_back([this] { work(); });
  } catch (const std::system_error&) {
    // If the system allows no more threads, the existing ones do the work.
    if (threads_.empty()) throw;
  }
  waiting_.push_back(std::move(task));
  ++unfinished_;
  wake_.notify_one();
}

std::size_t ThreadPool::spare() {
  const std::scoped_lock lock(mutex_);
  return most_ - std::min(most_, unfinished_);
}

void ThreadPool::work() {
  std::unique_lock lock(mutex_);
  while (true) {
    wake_.wait(lock, [&] { return is_closing_ || !waiting_.empty(); });
    if (is_closing_) return;
    std::function<void()> task = std::move(waiting_.front());
    waiting_.pop_front();
    lock.unlock();
    task();
    task = nullptr;
    lock.lock();
    --unfinished_;
  }
}

}  // namespace ckptdb::parallel
