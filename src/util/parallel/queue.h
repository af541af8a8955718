#pragma once

#include <chrono>
#include <condition_variable>
#include <mutex>
#include <optional>
#include <utility>
#include <vector>

namespace ckptdb::parallel {

// From many producers to one consumer, bounded in bytes. The consumer takes whole batches, since waking it for each
// value would cost more than the value's own work.
template <typename T>
class BatchQueue {
 public:
  explicit BatchQueue(std::size_t capacity_bytes) : capacity_bytes_(capacity_bytes) {}

  // Waits for room; a value larger than the whole queue passes too. After close(), the value is dropped.
  void push(T value, std::size_t bytes) {
    std::unique_lock lock(mutex_);
    has_room_.wait(lock, [&] { return bytes_ < capacity_bytes_ || closed_; });
    if (closed_) return;
    values_.push_back(std::move(value));
    bytes_ += bytes;
    if (is_worth_waking()) has_batch_.notify_one();
  }

  // All that has come, which may be nothing once `timeout` runs out. None when the queue is closed and drained.
  std::optional<std::vector<T>> take(std::chrono::milliseconds timeout) {
    std::unique_lock lock(mutex_);
    has_batch_.wait_for(lock, timeout, [&] { return is_worth_waking() || closed_; });
    if (closed_ && values_.empty()) return std::nullopt;
    bytes_ = 0;
    has_room_.notify_all();
    return std::exchange(values_, {});
  }

  void close() {
    const std::scoped_lock lock(mutex_);
    closed_ = true;
    has_room_.notify_all();
    has_batch_.notify_all();
  }

 private:
  [[nodiscard]] bool is_worth_waking() const { return bytes_ >= capacity_bytes_ / 8; }

  const std::size_t capacity_bytes_;
  std::mutex mutex_;  // Guards all below.
  std::condition_variable has_room_;
  std::condition_variable has_batch_;
  std::vector<T> values_;
  std::size_t bytes_ = 0;
  bool closed_ = false;
};

}  // namespace ckptdb::parallel
