#pragma once

#include <algorithm>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "db/connection/sqlite.h"

namespace ckptdb::report {

// The whole index just after a scan. A run of unknown size counts with the last size that it had.
struct Moment {
  std::int64_t at;
  double bytes = 0;
  std::int64_t checkpoints = 0;
  // The part that existed before a scan could see it, as in a new root. It adds to the total, but is not growth.
  double found_bytes = 0;
};

struct Growth {
  double bytes = 0;
  std::int64_t since = INT64_MAX;  // The scan that it is measured from.

  Growth& operator+=(const Growth& other) {
    bytes += other.bytes;
    since = std::min(since, other.since);
    return *this;
  }
};

// What the scans of about the last day found. Each location is measured from its own scan before that day, so the
// periods differ if the locations are scanned at different rates.
struct Change {
  std::int64_t since = INT64_MAX;
  std::int64_t shortest_seconds = INT64_MAX;
  std::int64_t longest_seconds = 0;
  std::int64_t checkpoints = 0;
  std::map<std::string, Growth> by_run;
  std::optional<std::map<std::string, Growth>> other_files_by_root{std::in_place};  // Null if a scan could not tell.
};

struct History {
  std::vector<Moment> moments;  // One for each second in which a scan started, oldest first.
  Change change;

  // No change is known until some location has been scanned twice.
  [[nodiscard]] bool has_change() const { return change.since != INT64_MAX; }
};

History load_history(db::Connection& index);

}  // namespace ckptdb::report
