#pragma once

#include <gmock/gmock.h>

#include "scan/merge/merge.h"
#include "support/archive.h"

namespace ckptdb::test {

// Scans the archive in shards and merges them into `db`, beside a twin index that one machine keeps.
class ClusterTest : public ArchiveTest {
 protected:
  ClusterTest() { fs::create_directory(shard_folder); }

  // Twelve checkpoints, as `team_T/run_R/STEP`.
  void put_archive() const;

  [[nodiscard]] std::string shard_file(unsigned number) const;
  [[nodiscard]] Lines shard_files() const;

  // These take `count`, `depth` and `batch` from `split`.
  scan::Outcome scan_shard(unsigned number, scan::Request request = {});
  void scan_shards(const scan::Request& request = {});

  // Merges shard_files() into `db`, unless the request says otherwise.
  scan::Outcome merge(merge::Request request = {});
  scan::Outcome scan_and_merge(const scan::Request& request = {});

  // The message with which a merge is refused, after checking that it left the index alone.
  std::string refusal_of(const merge::Request& request = {});

  // Scans and merges, scans the twin, and expects the same present and the same history of both.
  void expect_night_like_one_machines(const scan::Request& request = {});

  // Has listings say that `path` is a mount point.
  void mount(std::string_view path);

  scan::Shard split{.count = 3, .depth = 2};
  std::string shard_folder = scratch / "shards";
  std::string twin = scratch / "twin.sqlite";
};

// All that the views say of the past, but for times.
Lines history_of(const std::string& index_file);

}  // namespace ckptdb::test
