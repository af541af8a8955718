#pragma once

#include <optional>
#include <string>
#include <vector>

#include "db/roots.h"
#include "util/result.h"

// A shard's file is an ordinary index, and this record of the scan that last wrote it.
namespace ckptdb::db {

// What `merge` must know of a location, and cannot tell from the shard's rows.
struct ShardNote {
  // Stored as numbers: add new ones at the end.
  enum class Kind : std::uint8_t {
    gap,                // It could not be looked at.
    gap_in_checkpoint,  // Likewise, but a checkpoint carries the problem.
    left_out,           // It is on another file system.
    missing_root,
    occupied,     // A directory with something in it, which no row may show.
    empty,        // A directory with nothing in it.
    mount_point,  // Above the depth of the split, where every shard should find it.
    faulted,      // A checkpoint of which a part could not be read.
    // Rows that are in the file only because an earlier scan left them.
    old_checkpoint,
    old_folder,
    old_sniff,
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
};

struct ShardRecord {
  unsigned index = 0;
  unsigned count = 0;
  unsigned depth = 0;
  std::string batch{};
  std::string release{};  // Of the program and its readers.
  std::int64_t started_ns = 0;
  double seconds = 0;
  bool full = false;
  bool allow_empty = false;
  std::string given_options{};     // Encoded, with stand-in values: those that this scan was told, not remembered.
  std::vector<ShardRoot> roots{};  // Sorted when loaded.
};

void save_shard_record(Connection& shard, const ShardRecord& record);

// None for an index that is no shard.
std::optional<ShardRecord> load_shard_record(Connection& index);

// Throws Fatal if the index in `file` is a shard, which only `index --shard` may change.
void require_whole_index(Connection& index, const std::string& file);

// Whether the index has been scanned, and not as a shard.
bool is_whole_index(Connection& index);

}  // namespace ckptdb::db
