#pragma once

#include <optional>
#include <string>
#include <vector>

#include "db/update/roots.h"
#include "model/records.h"
#include "util/result.h"

// A shard's file is an ordinary index that also holds a record of the scan that last wrote it.
namespace ckptdb::db {

// A fact about a location that `merge` needs and cannot find in the shard's rows.
struct ShardNote {
  // These are stored as numbers, so add new ones at the end.
  enum class Kind : std::uint8_t {
    gap,                // The directory could not be listed.
    gap_in_checkpoint,  // Like `gap`, but inside a checkpoint, which carries the problem.
    left_out,           // The directory is on another file system.
    missing_root,
    occupied,  // A directory that is not empty, although it may have no rows.
    empty,
    mount_point,  // A mount point above the depth of the split. Every shard should find it.
    faulted,      // A checkpoint that could be read only in part.
    // Rows that are in the file only because an earlier scan left them.
    old_checkpoint,
    old_folder,
    old_sniff,
    old_configs,
    old_logs,
  };

  Kind kind;
  std::string location;
  Cause cause = Cause::io;  // These two are for `gap` and `missing_root`.
  std::string message{};
};

struct ShardRoot {
  Root root;
  bool met_storage_fault = false;
  std::vector<ShardNote> notes{};
  std::optional<model::DiskSpace> space{};  // It is loaded from the row in `scans`.
};

struct ShardRecord {
  unsigned index = 0;
  unsigned count = 0;
  unsigned depth = 0;
  std::string batch{};
  std::string release{};  // The versions of the program and its readers.
  std::int64_t started_ns = 0;
  double seconds = 0;
  bool full = false;
  bool allow_empty = false;
  std::string given_options{};     // The encoded OptionChanges that this scan was given.
  std::vector<ShardRoot> roots{};  // Sorted when loaded.
};

void save_shard_record(Connection& shard, const ShardRecord& record);

// Returns none if the index is not a shard.
std::optional<ShardRecord> load_shard_record(Connection& index);

// Throws Fatal if the index is a shard, which only `index --shard` may change.
void require_whole_index(Connection& index, const std::string& file);

// Whether the index has been scanned, and not as a shard.
bool is_whole_index(Connection& index);

}  // namespace ckptdb::db
