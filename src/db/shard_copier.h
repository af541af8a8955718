#pragma once

#include <map>
#include <string>
#include <vector>

#include "db/sqlite.h"

namespace ckptdb::db {

// The ids of the shard's rows that the index lacks, or has in another state.
struct ShardPicks {
  struct Checkpoint {
    std::int64_t id;
    bool met_storage_fault;
  };
  std::vector<Checkpoint> checkpoints;
  std::vector<std::int64_t> runs;
  std::vector<std::int64_t> folders;
  std::vector<std::int64_t> sniffs;

  [[nodiscard]] bool empty() const { return checkpoints.empty() && runs.empty() && folders.empty() && sniffs.empty(); }
};

// Copies rows from one shard into an index that is being updated, to the same effect as Writer has with findings.
// SQLite moves them from file to file, a table at a time.
class ShardCopier {
 public:
  // Attaches the file as `shard`. The connection must be in the transaction of an update that never saves progress.
  ShardCopier(Connection& index, const std::string& shard_file);

  // As state_of() gives it for the shard.
  std::string lineage();

  // These give id, path and fingerprint. Checkpoints add the same three of their run, folders their count of files.
  Statement checkpoints_within(const std::string& location);
  Statement folders_within(const std::string& location);
  Statement sniffs_within(const std::string& location);

  void copy(const ShardPicks& picks, std::int64_t root_id, std::int64_t serial, std::int64_t started_at);

  // Makes room for the next shard. No statement from above may still exist.
  void detach();

 private:
  Statement select_within(std::string_view select, const std::string& location);
  void list_picks(const ShardPicks& picks);
  void copy_runs();
  void copy_checkpoints(std::int64_t root_id, std::int64_t serial, std::int64_t started_at);
  void copy_trees();
  void copy_items();
  void copy_documents();
  void copy_folders(std::int64_t root_id);
  void copy_rows(std::string_view table, const std::map<std::string, std::string>& changed, std::string_view from,
                 std::string_view on_conflict = "FAIL");

  Connection& index_;
};

}  // namespace ckptdb::db
