#include "scan/merge/cluster.h"

#include <fmt/format.h>

namespace ckptdb::test {

void ClusterTest::put_archive() const {
  for (int run = 0; run < 6; ++run) {
    for (const int step : {1, 2}) put(fmt::format("team_{}/run_{}/{}", run % 2, run, step));
  }
}

std::string ClusterTest::shard_file(unsigned number) const { return fmt::format("{}/{}.sqlite", shard_folder, number); }

Lines ClusterTest::shard_files() const {
  Lines files;
  for (unsigned number = 0; number < split.count; ++number) files.push_back(shard_file(number));
  return files;
}

scan::Outcome ClusterTest::scan_shard(unsigned number, scan::Request request) {
  if (request.index_file.empty()) request.index_file = shard_file(number);
  request.shard = split;
  request.shard->index = number;
  return index(request);
}

void ClusterTest::scan_shards(const scan::Request& request) {
  for (unsigned number = 0; number < split.count; ++number) scan_shard(number, request);
}

scan::Outcome ClusterTest::merge(merge::Request request) {
  if (request.index_file.empty()) request.index_file = db;
  if (request.shard_files.empty()) request.shard_files = shard_files();
  return merge::merge_shards(request);
}

scan::Outcome ClusterTest::scan_and_merge(const scan::Request& request) {
  scan_shards(request);
  return merge();
}

std::string ClusterTest::refusal_of(const merge::Request& request) {
  const auto content = [&] { return fs::exists(db) ? read_file(db) : "none"; };
  const std::string before = content();
  try {
    merge(request);
    return "it was not refused";
  } catch (const Fatal& error) {
    EXPECT_TRUE(content() == before) << "the index changed";
    return error.what();
  }
}

void ClusterTest::expect_night_like_one_machines(const scan::Request& request) {
  const scan::Outcome merged = scan_and_merge(request);
  scan::Request whole = request;
  whole.index_file = twin;
  EXPECT_EQ(merged.saw_everything, index(whole).saw_everything);
  EXPECT_EQ(difference_from(present_state(twin)), "");
  EXPECT_EQ(history_of(db), history_of(twin));
}

void ClusterTest::mount(std::string_view path) {
  hooks.after_list = [mounted = at(path)](const std::string& directory, storage::Listing& listing) {
    listing.is_mount_point = directory == mounted;
  };
}

Lines history_of(const std::string& index_file) {
  Lines history;
  for (const char* sql :
       {"SELECT scan_id, root, scope, status, added, changed, unchanged, removed, checkpoint_count, file_bytes FROM "
        "scans ORDER BY 1",
        "SELECT scan_id, run, checkpoint_count, file_bytes FROM run_history ORDER BY 1, 2",
        "SELECT checkpoint, run, step, file_bytes, reason FROM removed_checkpoints ORDER BY 1, 4, 5",
        "SELECT root, succeeded_at IS NULL FROM roots ORDER BY 1"}) {
    for (std::string& row : rows_of(index_file, sql)) history.push_back(std::move(row));
  }
  return history;
}

}  // namespace ckptdb::test
