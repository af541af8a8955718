#include "util/parallel/thread_count.h"

#include <sched.h>
#include <sys/resource.h>

#include <algorithm>
#include <chrono>

namespace ckptdb::parallel {

Usage Usage::now() {
  rusage used{};
  ::getrusage(RUSAGE_SELF, &used);
  const auto seconds = [](const timeval& time) {
    return static_cast<double>(time.tv_sec) + 1e-6 * static_cast<double>(time.tv_usec);
  };
  return {std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count(),
          seconds(used.ru_utime) + seconds(used.ru_stime), used.ru_nvcsw, used.ru_nivcsw};
}

unsigned usable_cores() {
  cpu_set_t usable;
  return ::sched_getaffinity(0, sizeof usable, &usable) == 0 ? CPU_COUNT(&usable) : 1;
}

unsigned ThreadCount::update(const Usage& now) {
  const double elapsed = now.wall_seconds - last_.wall_seconds;
  if (elapsed < 0.09) return count_;
  const bool cores_are_idle = now.cpu_seconds - last_.cpu_seconds < 0.7 * cores_ * elapsed;
  // Idle cores have other causes too. Few waits point to the writer, and many preemptions to other programs.
  const std::int64_t waits = now.waits - last_.waits;
  const bool waited_for_storage =
      static_cast<double>(waits) > 100 * cores_ * elapsed && waits > 2 * (now.preemptions - last_.preemptions);
  if (cores_are_idle && waited_for_storage) count_ = std::max(count_, std::min(4 * count_, kMostOnDisk));
  last_ = now;
  return count_;
}

}  // namespace ckptdb::parallel
