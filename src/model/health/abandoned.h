#pragma once

#include <cstdint>

#include "util/checked.h"

namespace ckptdb::model {

// A file written less than this long ago may still be in use by the job that wrote it.
constexpr std::int64_t kRecentSeconds = std::int64_t{24} * 60 * 60;

// A time that is unknown, or in the future, counts as recent.
constexpr bool is_recent(Amount written_at, std::int64_t now, std::int64_t seconds = kRecentSeconds) {
  return !written_at || *written_at > now - seconds;
}

// Whether an `incomplete` checkpoint is abandoned rather than still being saved. `seen_at` is when storage was last
// listed. Its age is measured up to then, and not up to now, because the save may have finished since.
constexpr bool is_abandoned(Amount written_at, std::int64_t seen_at) { return !is_recent(written_at, seen_at); }

}  // namespace ckptdb::model
