#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "db/writers/readings.h"
#include "db/writers/replacer.h"

namespace ckptdb::db {

// The ids of the shard's rows that are new to the index, or differ from its rows.
struct ShardPicks {
  struct Checkpoint {
    std::int64_t id;
    bool met_storage_fault;
  };
  std::vector<Checkpoint> checkpoints;
  std::vector<std::int64_t> runs;
  std::vector<std::int64_t> folders;
  std::vector<std::int64_t> sniffs;
  std::vector<std::pair<std::int64_t, model::Reading>> readings;

  [[nodiscard]] bool empty() const {
    return checkpoints.empty() && runs.empty() && folders.empty() && sniffs.empty() && readings.empty();
  }
};

// Copies rows from one shard into an index that is being updated. Replacer decides what becomes of the old rows, as it
// does in a scan. SQLite then copies the new ones, a table at a time, for each of owned_tables().
class ShardCopier {
 public:
  // Attaches the file as `shard`. The connection must be in the transaction of an update that never saves progress.
  ShardCopier(Connection& index, const std::string& shard_file);

  // A random id that changes each time the shard is published.
  std::string lineage();

  // Each row has id, path and fingerprint. A checkpoint's row adds the same three for its run, and a folder's row adds
  // its file count.
  Statement checkpoints_within(const std::string& location);
  Statement folders_within(const std::string& location);
  Statement sniffs_within(const std::string& location);
  Statement readings_within(const std::string& location);  // For reading_in().

  void copy(const ShardPicks& picks, std::int64_t root_id, std::int64_t serial, std::int64_t started_at);

  // Call it before attaching the next shard, and after destroying the statements that were returned above.
  void detach();

 private:
  Statement select_within(std::string_view select, const std::string& location);
  void prepare_runs(const std::vector<std::int64_t>& ids, Replacer& replacer);
  void prepare_checkpoints(const std::vector<ShardPicks::Checkpoint>& checkpoints, Replacer& replacer);
  void prepare_folders(const std::vector<std::int64_t>& ids, Replacer& replacer);
  void prepare_readings(const ShardPicks& picks);
  void upsert_rows(std::string_view table, std::string_view id_map, std::map<std::string, std::string> changed);
  void copy_trees();
  void copy_items();
  void copy_owned_rows(const OwnedTable& table);
  void copy_rows(std::string_view table, const std::map<std::string, std::string>& changed, std::string_view from,
                 std::string_view on_conflict = "FAIL");

  Connection& index_;
};

}  // namespace ckptdb::db
