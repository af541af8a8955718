// Preloaded into a program, this prints the seconds for which its busiest mutex was held. More cores cannot shorten
// that time. Each hold counts one reading of the clock too, so the figure is an upper bound.
#include <dlfcn.h>
#include <pthread.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <chrono>
#include <cstdint>
#include <cstdio>
#include <tuple>

namespace {

using Clock = std::chrono::steady_clock;

// Only the thread that holds the mutex changes the times.
struct Held {
  std::atomic<const void*> mutex;
  Clock::time_point since;
  Clock::duration total;
};

constinit std::array<Held, 1U << 16U> table{};

Held& held(const void* mutex) {
  for (std::size_t i = reinterpret_cast<std::uintptr_t>(mutex) / 8;; ++i) {
    Held& slot = table[i % table.size()];
    const void* found = slot.mutex;
    if (found == nullptr && slot.mutex.compare_exchange_strong(found, mutex)) return slot;
    if (found == mutex) return slot;
  }
}

int taken(const void* mutex, int result) {
  held(mutex).since = Clock::now();
  return result;
}

void releasing(const void* mutex) {
  const Clock::time_point now = Clock::now();
  Held& one = held(mutex);
  if (one.since != Clock::time_point()) one.total += now - one.since;
  one.since = {};
}

template <typename Function>
Function* original(Function& /*ours*/, const char* name) {
  return reinterpret_cast<Function*>(::dlsym(RTLD_NEXT, name));
}

[[gnu::destructor]] void report() {
  const Clock::duration most = std::ranges::max_element(table, {}, &Held::total)->total;
  std::ignore = std::fprintf(stderr, "%f\n", std::chrono::duration<double>(most).count());
}

}  // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
#pragma GCC visibility push(default)

int pthread_mutex_lock(pthread_mutex_t* mutex) noexcept {
  static const auto lock = original(pthread_mutex_lock, "pthread_mutex_lock");
  return taken(mutex, lock(mutex));
}

int pthread_mutex_unlock(pthread_mutex_t* mutex) noexcept {
  static const auto unlock = original(pthread_mutex_unlock, "pthread_mutex_unlock");
  releasing(mutex);
  return unlock(mutex);
}

int pthread_cond_wait(pthread_cond_t* condition, pthread_mutex_t* mutex) {
  static const auto wait = original(pthread_cond_wait, "pthread_cond_wait");
  releasing(mutex);
  return taken(mutex, wait(condition, mutex));
}

int pthread_cond_clockwait(pthread_cond_t* condition, pthread_mutex_t* mutex, clockid_t clock, const timespec* until) {
  static const auto wait = original(pthread_cond_clockwait, "pthread_cond_clockwait");
  releasing(mutex);
  return taken(mutex, wait(condition, mutex, clock, until));
}

#pragma GCC visibility pop
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
