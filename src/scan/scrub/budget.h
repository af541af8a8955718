#pragma once

#include <atomic>
#include <cstdint>

#include "util/checked.h"
#include "util/clock.h"

namespace ckptdb::scrub {

// Limits how long and how fast a scrub reads. Any thread may call any method.
class Budget {
 public:
  Budget(Amount max_seconds, Amount bytes_per_second, const std::atomic<bool>* stop)
      : max_seconds_(max_seconds), bytes_per_second_(bytes_per_second), stop_(stop) {}

  [[nodiscard]] bool is_spent() const { return is_cancelled_ || was_signalled() || is_out_of_time(); }
  [[nodiscard]] bool was_signalled() const { return stop_ != nullptr && *stop_; }
  [[nodiscard]] std::int64_t read_bytes() const { return read_bytes_; }

  void cancel() { is_cancelled_ = true; }

  // Sleeps for as long as the rate demands.
  void count_bytes(std::int64_t bytes);

 private:
  [[nodiscard]] bool is_out_of_time() const {
    return max_seconds_ && stopwatch_.seconds() >= static_cast<double>(*max_seconds_);
  }

  const Amount max_seconds_;
  const Amount bytes_per_second_;
  const std::atomic<bool>* stop_;
  const Stopwatch stopwatch_;
  std::atomic<bool> is_cancelled_ = false;
  std::atomic<std::int64_t> read_bytes_ = 0;
  std::atomic<std::int64_t> paid_until_ns_ = steady_nanoseconds();
};

}  // namespace ckptdb::scrub
