#pragma once

#include <mutex>
#include <string>
#include <vector>

#include "util/result.h"

namespace ckptdb::scan {

// What a crawl could not vouch for.
struct Gaps {
  std::vector<Error> unseen;                       // Nothing at or under these locations is known to be gone.
  std::vector<std::string> unseen_in_checkpoints;  // The same holds here, but a checkpoint carries the problem.
  std::vector<std::string> left_out;               // Directories on other file systems.
  std::vector<std::string> empty_anchors;          // Roots and mount points, which may be mounted again by the end.
  bool met_storage_fault = false;                  // This includes faults inside checkpoints.

  // Only a shard fills these. With its rows, they let `merge` tell whether a root or mount point is empty.
  std::vector<std::string> occupied;
  std::vector<std::string> empty;
  std::vector<std::string> shared_mount_points;  // Those above the split.
};

// Collects Gaps from any thread.
class GapLog {
 public:
  // A directory that was listed a moment ago and is missing now was deleted or renamed, so that is no gap.
  void add(Error error);

  void add(std::vector<std::string> Gaps::* list, const std::string& location);
  void add_storage_fault();

  Gaps take() { return std::move(gaps_); }

 private:
  std::mutex mutex_;  // Guards gaps_.
  Gaps gaps_;
};

}  // namespace ckptdb::scan
