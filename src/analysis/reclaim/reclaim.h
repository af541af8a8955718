#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "analysis/common/scope.h"
#include "analysis/reclaim/retention.h"

namespace ckptdb::analysis {

struct ReclaimRequest {
  KeepRules rules;
  Amount older_than_seconds;  // In place of kRecentSeconds. It can only raise that for an unfinished save.
  std::int64_t now;
  std::string index_file;
  std::function<void(std::size_t confirmed, std::size_t total)> on_progress{};
};

// Why a checkpoint that no rule asks for is not listed all the same.
enum class Hold : std::uint8_t {
  recent,
  no_step,
  lacks_metric,
  damaged_or_no_data,
  unreadable,
  has_finished_item,
  linked_to,
  behind_link,
  contains_checkpoint,
  inside_checkpoint,
  contains_root,
  contains_mount_point,
  contains_excluded,
  contains_index,
};

struct Reclaimable {
  std::string location;
  std::int64_t step;
  bool is_abandoned;  // Or else complete, and asked for by no rule.
  std::int64_t written_at;
  std::int64_t file_bytes;
  std::int64_t freed_bytes;  // A file that several of these share counts for the last of them.
};

// A run that is not on storage as it is in the index. Nothing of it is listed.
struct MismatchedRun {
  std::string run;
  std::string why;
};

struct ReclaimPlan {
  std::vector<Reclaimable> reclaimable;
  std::map<Hold, std::vector<std::string>> held;
  std::vector<MismatchedRun> mismatched_runs;
  Amount oldest_scan_at;  // Of what is listed.

  // Of the complete checkpoints that stay and are not the latest.
  std::int64_t optimizer_checkpoints = 0;
  std::int64_t optimizer_bytes = 0;
};

// Reads the index, and then lists on storage the runs that have something to give up. It changes neither.
ReclaimPlan plan_reclaim(db::Connection& index, const Scope& scope, const ReclaimRequest& request);

// The names of the metrics of the checkpoints in the scope.
std::vector<std::string> metric_names_in(db::Connection& index, const Scope& scope);

}  // namespace ckptdb::analysis
