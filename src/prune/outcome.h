#pragma once

#include <functional>
#include <optional>
#include <string>

#include "prune/trash.h"
#include "util/checked.h"

namespace ckptdb::prune {

// What a command did with one path.
struct Outcome {
  std::string path;  // Where it came from.
  std::optional<std::string> why_skipped{};
  std::string reason{};
  std::string location{};  // In the trash.
  Amount file_bytes{};
  Amount trashed_at{};
  std::optional<std::string> owner{};
  bool was_done_before = false;
};

inline Outcome outcome_for(const Trash& trash, const Entry& entry) {
  const bool has_moved = !entry.batch.empty();
  return {trash.origin_of(entry),
          std::nullopt,
          entry.reason,
          has_moved ? trash.location_of(entry) : "",
          entry.bytes,
          has_moved ? Amount(entry.trashed_at) : std::nullopt,
          entry.owner};
}

constexpr std::string_view kBucketAdvice =
    "A bucket has no rename, and so no trash. Pass `ckptdb reclaim --print0` to `gcloud storage rm -r` or `aws s3 rm "
    "--recursive`, and let the bucket's versioning or soft delete be the way back.";

using Report = std::function<void(const Outcome&)>;

}  // namespace ckptdb::prune
