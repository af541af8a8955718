#pragma once

#include <optional>
#include <set>
#include <string>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "db/update/roots.h"
#include "db/writers/shard_copier.h"
#include "model/records.h"
#include "scan/merge/placement.h"
#include "scan/merge/shard_coverage.h"

namespace ckptdb::merge {

// The folders that hold the index and the shards, which may lie in a root. A scan does not count its own files, but a
// shard does not know the names of the index or the other shards. So the merge counts these folders again.
class OwnFolders {
 public:
  explicit OwnFolders(const std::vector<std::string>& databases);

  [[nodiscard]] bool contain(const std::string& folder) const { return folders_.contains(folder); }

  // What the folder holds besides our files and checkpoints. None if the folder cannot be listed.
  [[nodiscard]] std::optional<model::Folder> recount(const std::string& folder, const db::Root& root) const;

 private:
  std::set<std::string> folders_;
  std::vector<std::string> files_;
};

// Merges one root of the shards. Like a crawl, it marks the rows that were seen and stores what differs from the index.
class RootMerger {
 public:
  // For the shards' `nth` root. Throws Fatal if it does not fit the index.
  RootMerger(db::Update& update, const std::vector<ShardFile>& shards, std::size_t nth, const OwnFolders& own_folders);

  void take(const ShardFile& shard, db::ShardCopier& copier);

  // Call it after take() for every shard. `merge_seconds` is added to the time of the slowest shard.
  scan::Reconciliation reconcile(bool allow_empty, double merge_seconds);

  [[nodiscard]] bool found_changes() const { return found_changes_; }

 private:
  using Paths = std::unordered_set<Hash, HashOfHash>;

  [[nodiscard]] Paths noted(const ShardFile& shard, db::ShardNote::Kind kind) const;
  void pick_checkpoints(const ShardFile& shard, db::Statement rows, db::ShardPicks& picks);
  void pick_readings(const ShardFile& shard, db::Statement rows, db::ShardPicks& picks);
  void pick_folders(const ShardFile& shard, db::Statement rows, db::ShardPicks& picks);
  void pick_sniffs(const ShardFile& shard, db::Statement rows, db::ShardPicks& picks);
  bool recount_own_folder(const std::string& location);

  db::Connection& index_;
  std::int64_t serial_;
  std::size_t nth_;
  const OwnFolders& own_folders_;
  Placement placement_;
  db::ScanRecord scan_;
  db::Known known_;
  ShardCoverage coverage_;
  std::int64_t root_id_;
  Paths checkpoints_taken_;
  Paths runs_taken_;
  std::unordered_map<Hash, bool, HashOfHash> readings_taken_;  // True once taken from a shard that had no fault.
  bool found_changes_ = false;
};

}  // namespace ckptdb::merge
