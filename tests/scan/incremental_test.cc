#include "support/archive.h"
#include "support/fixtures.h"

namespace ckptdb::test {
namespace {

using Incremental = ArchiveTest;

TEST_F(Incremental, ViewsAreTheSameAtOneJobAndSixteen) {
  const Lines roots = {fixture("cases"), fixture("lab")};
  index({.roots = roots, .jobs = 16});
  EXPECT_GT(checkpoints().size(), 60U);
  EXPECT_EQ(difference_from(fresh_state({.roots = roots, .jobs = 1})), "");
}

TEST_F(Incremental, NoFileOfAnyUnchangedLayoutIsOpened) {
  put("flax", "flax-msgpack");
  put("old", "no-metadata");
  put("broken/1");
  damage("broken/1");
  write_file(at("flax/config.json"), "{}");
  write_file(at("tensorflow/checkpoint"), "model_checkpoint_path: \"ckpt-1\"\n");
  write_file(at("logs/worker_1"), "not a checkpoint");
  const scan::Request request{.roots = {root, fixture("cases"), fixture("lab")}};
  EXPECT_GT(files_read_by(request).size(), 200U);
  EXPECT_EQ(files_read_by(request), Lines{});
}

TEST_F(Incremental, AnUnchangedFileThatIsARootIsNotOpened) {
  put("checkpoint_2", "flax-msgpack/checkpoint_2");
  put("pasted.txt", "tiny/1/state/_METADATA");
  const scan::Request request{.roots = {at("checkpoint_2"), at("pasted.txt")}};
  index(request);
  EXPECT_EQ(files_read_by(request), Lines{});
  EXPECT_EQ(statuses(), (Lines{"~/checkpoint_2|complete", "~/pasted.txt|metadata_only"}));
}

TEST_F(Incremental, AChangeToAnyOneFileIsNoticed) {
  put("run/1");
  put("run/2");
  index();
  for (const fs::directory_entry& entry : fs::recursive_directory_iterator(at("run/1"))) {
    if (!entry.is_regular_file()) continue;
    // As `rsync --inplace --times` leaves it: only the inode's change time differs.
    const fs::file_time_type modified = fs::last_write_time(entry);
    write_file(entry, read_file(entry));
    fs::last_write_time(entry, modified);
    index();
    EXPECT_EQ(last_scan(), "ok|0|1|1|0") << entry;
  }
}

TEST_F(Incremental, DamageDeepInsideIsNoticedAndSoIsItsRepair) {
  put("run/1");
  index();
  fs::rename(at("run/1/state/ocdbt.process_0/d"), scratch / "aside");
  index();
  EXPECT_EQ(statuses(), Lines{"~/run/1|damaged"});
  EXPECT_EQ(last_scan(), "ok|0|1|0|0");
  fs::rename(scratch / "aside", at("run/1/state/ocdbt.process_0/d"));
  index();
  EXPECT_EQ(statuses(), Lines{"~/run/1|complete"});
  EXPECT_EQ(problems(), Lines{});
}

TEST_F(Incremental, ARunsNewConfigIsReadWithoutItsCheckpoints) {
  put("run/1");
  write_file(at("run/config.json"), R"({"lr":1})");
  index();
  write_file(at("run/config.json"), R"({"lr":22})");
  EXPECT_EQ(files_read_by(), Lines{"run/config.json"});
  EXPECT_EQ(rows("SELECT json FROM documents"), Lines{R"({"lr":22})"});
}

TEST_F(Incremental, FullReadsEverythingAgainAndCallsNothingChanged) {
  put("run", "manager-metrics");
  put("flax", "flax-msgpack");
  const Lines first = files_read_by();
  EXPECT_EQ(files_read_by({.full = true}), first);
  EXPECT_EQ(last_scan(), "ok|0|0|5|0");
}

using History = ArchiveTest;

TEST_F(History, RecordsWhatGrewAndWhatVanished) {
  put("a/1");
  put("b/1");
  index();
  const std::string size = rows("SELECT file_bytes FROM checkpoints").front();
  put("a/2");
  index();
  index();
  fs::remove_all(at("b"));
  index();
  EXPECT_EQ(rows("SELECT added, unchanged, removed, checkpoint_count, file_bytes / " + size + " FROM scans"),
            (Lines{"2|0|0|2|2", "1|2|0|3|3", "0|3|0|3|3", "0|2|1|2|2"}));
  EXPECT_EQ(rows("SELECT scan_id, run, checkpoint_count, file_bytes / " + size + " FROM run_history ORDER BY 1, 2"),
            (Lines{"1|~/a|1|1", "1|~/b|1|1", "2|~/a|2|2", "4|~/b|0|0"}));
  EXPECT_EQ(rows("SELECT checkpoint, run, step, file_bytes, reason FROM removed_checkpoints"),
            Lines{"~/b/1|~/b|1|" + size + "|vanished"});
  EXPECT_EQ(rows("SELECT run FROM runs"), Lines{"~/a"});
}

TEST_F(History, FirstSeenOutlastsChangesAndRemoval) {
  put("run/1");
  put("run/2");
  index();
  execute_in(db, "UPDATE _checkpoint SET first_seen_at = 1000");
  write_file(at("run/1/notes.txt"), "changed");
  fs::remove_all(at("run/2"));
  put("run/3");
  index({.full = true});
  EXPECT_EQ(rows("SELECT step, first_seen_at = 1000 FROM checkpoints ORDER BY 1"), (Lines{"1|1", "3|0"}));
  EXPECT_EQ(rows("SELECT first_seen_at, removed_at > 1000 FROM removed_checkpoints"), Lines{"1000|1"});
}

TEST_F(History, ATreeIsStoredOnceAndDroppedWithItsLastUser) {
  put("run", "tiny");
  put("other/model", "nnx-roles/model");
  write_file(at("other/config.json"), R"({"note":"only-here"})");
  index();
  const std::string trees = "SELECT count(DISTINCT tree_id) FROM tree_tensors";
  EXPECT_EQ(rows(trees), Lines{"2"});
  fs::remove_all(at("run/1"));
  fs::remove_all(at("other"));
  index();
  EXPECT_EQ(rows(trees), Lines{"1"});
  EXPECT_EQ(read_file(db).find("only-here"), std::string::npos);
}

using Forget = ArchiveTest;

TEST_F(Forget, DropsARootAndItsHistoryAndNoOther) {
  put("team/run", "manager-metrics");
  put("team2/run/1");
  link("team/run/best", "10");
  index({.roots = {at("team"), at("team2")}});
  fs::remove_all(at("team/run/0"));
  index_only("team");
  scan::forget(db, at("team/"));
  EXPECT_EQ(difference_from(fresh_state({.roots = {at("team2")}})), "");
  EXPECT_EQ(rows("SELECT root FROM scans UNION ALL SELECT run FROM run_history"), (Lines{"~/team2", "~/team2/run"}));
  EXPECT_EQ(removals(), Lines{});
  EXPECT_TRUE(fs::exists(at("team/run/10")));
}

TEST_F(Forget, DropsARootThatOnlyEverFailed) {
  put("good/1");
  index({.roots = {at("good"), at("typo")}});
  scan::forget(db, at("typo"));
  EXPECT_EQ(problems(), Lines{});
  EXPECT_EQ(rows("SELECT root FROM scans"), Lines{"~/good"});
}

TEST_F(Forget, TakesTheOldRootWhenItsPathNowLinksToTheNewOne) {
  put("old/run/1");
  index_only("old");
  fs::rename(at("old"), at("new"));
  link("old", "new");
  index_only("new");
  scan::forget(db, at("old"));
  EXPECT_EQ(checkpoints(), Lines{"~/new/run/1"});
  scan::forget(db, at("old"));
  EXPECT_EQ(checkpoints(), Lines{});
}

TEST_F(Forget, RefusesWhatIsNotARoot) {
  put("run/1");
  index();
  const std::string before = read_file(db);
  EXPECT_THROW(scan::forget(db, at("run")), Fatal);
  EXPECT_TRUE(read_file(db) == before);
}

}  // namespace
}  // namespace ckptdb::test
