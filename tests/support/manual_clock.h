#pragma once

#include <atomic>
#include <chrono>

#include "util/clock.h"

namespace ckptdb::test {

// While it lives, time stands still for this process. A sleep returns at once, and moves time on by its length.
class ManualClock final : public Clock {
 public:
  ManualClock() : now_(ckptdb::unix_nanoseconds()), replaced_(replace_clock(*this)) {}
  ~ManualClock() override { replace_clock(replaced_); }
  ManualClock(const ManualClock&) = delete;
  ManualClock& operator=(const ManualClock&) = delete;

  void advance(std::chrono::nanoseconds duration) { now_ += duration.count(); }

  std::int64_t unix_nanoseconds() override { return now_; }
  std::int64_t steady_nanoseconds() override { return now_; }
  void sleep_nanoseconds(std::int64_t duration) override { now_ += duration; }

 private:
  std::atomic<std::int64_t> now_;
  Clock& replaced_;
};

}  // namespace ckptdb::test
