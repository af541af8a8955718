#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>

#include "db/sqlite.h"

namespace ckptdb::db {

// The clocks of two machines may differ by this much without either being wrong.
constexpr std::int64_t kClockSkewSeconds = 3600;

// Says when a location was last scanned. The last scan is the one that was recorded last, and not the one with the
// highest time, so that a wrong clock misleads only until the next scan.
class ScanTimes {
 public:
  explicit ScanTimes(Connection& index);

  // Counts partial scans, and those of directories above it.
  [[nodiscard]] Amount last_scan(std::string_view location) const;

 private:
  struct Scan {
    std::int64_t id;
    std::int64_t started_at;
  };

  std::map<std::string, Scan, std::less<>> scans_;  // By scope.
};

}  // namespace ckptdb::db
