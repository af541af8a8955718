// What one shard scans, and what it leaves alone.
#include <mutex>
#include <set>

#include "mocks/mock_bucket.h"
#include "scan/merge/cluster.h"
#include "support/program.h"

namespace ckptdb::test {
namespace {

using Shards = ClusterTest;
using testing::HasSubstr;

TEST_F(Shards, AreDisjointAndCoverEverything) {
  put_archive();
  put("5");
  put("checkpoint_2", "flax-msgpack/checkpoint_2");
  for (const char* file : {"notes", "team_0/notes", "team_0/run_0/notes"}) write_file(at(file), "text");
  link("team_1/latest", at("5"));
  index();
  for (split.depth = 1; split.depth <= 5; ++split.depth) {
    scan_shards();
    for (const char* sql : {"SELECT checkpoint, file_bytes FROM checkpoints", "SELECT * FROM folders",
                            "SELECT symlink, target FROM symlinks"}) {
      Lines all;
      for (const std::string& file : shard_files()) std::ranges::copy(rows_of(file, sql), std::back_inserter(all));
      EXPECT_THAT(all, testing::UnorderedElementsAreArray(rows_of(db, sql))) << split.depth;
    }
  }
}

TEST_F(Shards, ShareOnlyTheDirectoriesAboveTheSplit) {
  for (const char* path : {"a/x/1", "a/x/2", "a/y/1", "b/x/1", "b/z/1"}) put(path);
  std::mutex mutex;
  std::multiset<std::string> listed;
  hooks.after_list = [&](const std::string& directory, storage::Listing&) {
    const std::scoped_lock lock(mutex);
    listed.insert(directory);
  };
  scan_shards();
  for (const std::string& directory : listed) {
    const bool is_shared = scan::depth_under(directory, root) < 2;
    EXPECT_EQ(listed.count(directory), is_shared ? 3 : 1) << directory;
  }
  EXPECT_TRUE(listed.contains(at("b/z/1/state")));
}

// If this fails, every site's shards would read everything again after the upgrade.
TEST(ShardHash, NeverChanges) {
  std::string owners;
  for (const char* path : {".", "a", "a/b", "a/b/c", "a/b/d/e", "team_0/run_0001", "team_0/run_0002"}) {
    for (unsigned number = 0; number < 8; ++number) {
      if (scan::Shard{number, 8, 2}.owns(path)) owners += std::to_string(number);
    }
  }
  EXPECT_EQ(owners, "3744462");
}

TEST_F(Shards, AreIncrementalAndSoIsAScanAfterTheirMerge) {
  put_archive();
  put("team_0/checkpoint_2", "flax-msgpack/checkpoint_2");
  write_file(at("team_0/events_1"), "not a checkpoint");
  scan_and_merge();
  for (unsigned number = 0; number < split.count; ++number) {
    const scan::Shard shard{number, split.count, split.depth};
    EXPECT_EQ(files_read_by({.index_file = shard_file(number), .shard = shard}), Lines{});
  }
  merge();
  EXPECT_EQ(last_scan(), "ok|0|0|13|0");
  EXPECT_EQ(files_read_by(), Lines{});
}

TEST_F(Shards, MayBeEmpty) {
  split.count = 4;
  expect_night_like_one_machines();
  put("run/1");
  expect_night_like_one_machines();
  EXPECT_EQ(last_scan(), "ok|1|0|0|0");
}

TEST_F(Shards, TakeARootThatIsOneCheckpointOrAFile) {
  put("run/1");
  put("flax/checkpoint_2", "flax-msgpack/checkpoint_2");
  for (int night = 0; night < 2; ++night) {
    expect_night_like_one_machines({.roots = {at("flax/checkpoint_2"), at("run/1/state")}});
  }
  EXPECT_EQ(checkpoints(), (Lines{"~/flax/checkpoint_2", "~/run/1"}));
}

TEST_F(Shards, FilesCanBeUsedAgainForAnotherRoot) {
  put_archive();
  scan_shards();
  expect_night_like_one_machines({.roots = {at("team_1")}});
  expect_night_like_one_machines();
  EXPECT_EQ(rows("SELECT root FROM roots"), Lines{"~"});
}

TEST_F(Shards, AndTheIndexMayLieInTheRoot) {
  put_archive();
  put("team_0/checkpoint_2", "flax-msgpack/checkpoint_2");
  write_file(at("team_0/notes"), "text");
  const Lines without_them = fresh_state();
  db = at("team_0/index.sqlite");
  for (const char* folder : {"", "team_0", "team_1/shards"}) {
    shard_folder = at(folder);
    fs::create_directories(shard_folder);
    for (int night = 0; night < 2; ++night) {
      EXPECT_TRUE(scan_and_merge().saw_everything);
      EXPECT_EQ(difference_from(without_them), "") << folder;
    }
    for (const std::string& file : shard_files()) fs::remove(file);
  }
}

TEST_F(Shards, WorkInBuckets) {
  put_archive();
  put("5");
  write_file(at("team_0/run_0/config.json"), "{}");
  for (const char* scheme : {"s3", "gs"}) {
    const std::unique_ptr<MockBucket> bucket = make_mock_bucket(scheme);
    bucket->put_tree("runs", root);
    environment = {};
    const scan::Request request{.roots = {bucket->top() + "/runs"}};
    expect_night_like_one_machines(request);
    EXPECT_EQ(last_scan(), "ok|13|0|0|0");
    bucket->remove("runs/team_0/run_0/config.json");
    bucket->put_tree("runs/team_2/run_9/1", at("5"));
    split.depth = 3;
    expect_night_like_one_machines(request);
    EXPECT_EQ(last_scan(), "ok|1|0|13|0");
  }
}

TEST_F(Shards, SweepOnlyTheirOwnPartOfABucket) {
  put_archive();
  const std::unique_ptr<MockBucket> bucket = make_mock_bucket("s3");
  bucket->put_tree("runs", root);
  environment = {};
  scan_shards({.roots = {bucket->top() + "/runs"}});
  Lines swept;
  for (const HttpRequest& made : bucket->server->requests()) {
    const bool is_sweep = made.query.get("delimiter").empty() && made.query.get("max-keys") != "1";
    if (MockBucket::is_list(made) && is_sweep) swept.push_back(made.query.get("prefix"));
  }
  EXPECT_THAT(swept, testing::SizeIs(6));
  EXPECT_THAT(swept, testing::Each(HasSubstr("/run_")));
}

TEST_F(Shards, BadSplitsAreRefused) {
  for (const char* text : {"3/3", "1", "0/0", "-1/2", "a/b", "0/2/3", "", "0/10001"}) {
    const Finished run = run_ckptdb({"index", root, "--db", db, "--shard", text});
    EXPECT_EQ(run.exit_code, 2) << text;
    EXPECT_THAT(run.err, HasSubstr("--shard")) << text;
  }
  EXPECT_EQ(run_ckptdb({"index", root, "--db", db, "--shard", "0/2", "--shard-depth", "0"}).exit_code, 2);
  EXPECT_THAT(failure_of({.options = {.follow_symlinks = true}, .shard = split}), HasSubstr("stored twice"));
  EXPECT_FALSE(fs::exists(db));
}

}  // namespace
}  // namespace ckptdb::test
