#pragma once

#include <atomic>
#include <cstdint>

#include "util/clock.h"

namespace ckptdb::storage {

// When a call to storage last showed that it is not hung.
class Activity {
 public:
  // That of the call that this thread is making, if a Watchdog is timing it.
  static inline thread_local Activity* current = nullptr;

  // A call that takes many steps, such as listing a huge directory, uses this between them.
  static void note() {
    if (current != nullptr) current->has_moved_.store(true, std::memory_order_relaxed);
  }

  // A step is dated when it is first seen here, which spares the call a look at the clock for each.
  std::int64_t silent_nanoseconds() const {
    const std::int64_t now = steady_nanoseconds();
    if (has_moved_.exchange(false, std::memory_order_relaxed)) last_ns_ = now;
    return now - last_ns_;
  }

 private:
  mutable std::atomic<bool> has_moved_ = false;
  mutable std::atomic<std::int64_t> last_ns_ = steady_nanoseconds();
};

}  // namespace ckptdb::storage
