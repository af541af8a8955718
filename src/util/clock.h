#pragma once

#include <chrono>
#include <cstdint>

namespace ckptdb {

constexpr std::int64_t kNanosecondsPerSecond = 1'000'000'000;

inline std::int64_t unix_nanoseconds() {
  return std::chrono::nanoseconds(std::chrono::system_clock::now().time_since_epoch()).count();
}

inline std::int64_t unix_seconds() { return unix_nanoseconds() / kNanosecondsPerSecond; }

class Stopwatch {
 public:
  [[nodiscard]] double seconds() const {
    return std::chrono::duration<double>(std::chrono::steady_clock::now() - start_).count();
  }

 private:
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
};

}  // namespace ckptdb
