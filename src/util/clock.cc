#include "util/clock.h"

#include <atomic>
#include <thread>

namespace ckptdb {
namespace {

constinit Clock real_clock;
constinit std::atomic<Clock*> clock_in_use = &real_clock;

}  // namespace

std::int64_t Clock::unix_nanoseconds() {
  return std::chrono::nanoseconds(std::chrono::system_clock::now().time_since_epoch()).count();
}

std::int64_t Clock::steady_nanoseconds() {
  return std::chrono::nanoseconds(std::chrono::steady_clock::now().time_since_epoch()).count();
}

void Clock::sleep_nanoseconds(std::int64_t duration) {
  std::this_thread::sleep_for(std::chrono::nanoseconds(duration));
}

Clock& replace_clock(Clock& clock) { return *clock_in_use.exchange(&clock); }

std::int64_t unix_nanoseconds() { return clock_in_use.load()->unix_nanoseconds(); }

std::int64_t steady_nanoseconds() { return clock_in_use.load()->steady_nanoseconds(); }

void sleep_nanoseconds(std::int64_t duration) {
  if (duration > 0) clock_in_use.load()->sleep_nanoseconds(duration);
}

}  // namespace ckptdb
