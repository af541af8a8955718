#include "scan/scrub/budget.h"

#include <algorithm>

namespace ckptdb::scrub {

void Budget::count_bytes(std::int64_t bytes) {
  constexpr std::int64_t kTenthOfSecond = kNanosecondsPerSecond / 10;
  read_bytes_ += bytes;
  if (!bytes_per_second_) return;
  // A pause earns little credit, so that no burst follows it.
  const std::int64_t cost_ns = bytes * kNanosecondsPerSecond / *bytes_per_second_;
  const std::int64_t earliest = steady_nanoseconds() - kTenthOfSecond;
  std::int64_t before = paid_until_ns_;
  while (!paid_until_ns_.compare_exchange_weak(before, std::max(before, earliest) + cost_ns)) {
  }
  const std::int64_t until = std::max(before, earliest) + cost_ns;
  while (!is_spent() && steady_nanoseconds() < until)
    sleep_nanoseconds(std::min(kTenthOfSecond, until - steady_nanoseconds()));
}

}  // namespace ckptdb::scrub
