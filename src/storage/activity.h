#pragma once

#include <atomic>
#include <cstdint>

#include "util/clock.h"

namespace ckptdb::storage {

// When a call to storage last showed that it is not hung.
struct Activity {
  std::atomic<std::int64_t> last_ns = steady_nanoseconds();

  // That of the call that this thread is making, if a Watchdog is timing it.
  static inline thread_local Activity* current = nullptr;

  // A call that takes many steps, such as listing a huge directory, uses this between them.
  static void note() {
    if (current != nullptr) current->last_ns.store(steady_nanoseconds(), std::memory_order_relaxed);
  }
};

}  // namespace ckptdb::storage
