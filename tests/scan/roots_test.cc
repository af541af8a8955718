#include "support/archive.h"
#include "util/location.h"
#include "util/text.h"

namespace ckptdb::test {
namespace {

using Roots = ArchiveTest;

TEST_F(Roots, OverlappingRootsStoreEachCheckpointOnce) {
  put("team/run/1");
  fs::create_symlink(root, scratch / "shortcut");
  index({.roots = {at("team/run"), scratch / "shortcut", root + "/team/../", at("team/run/1/state")}});
  EXPECT_EQ(difference_from(fresh_state()), "");
  EXPECT_EQ(rows("SELECT root FROM scans"), Lines{"~"});
}

TEST_F(Roots, AnyPathInsideACheckpointStandsForIt) {
  put("run", "tiny");
  for (const fs::directory_entry& entry : fs::recursive_directory_iterator(at("run/1"))) {
    fs::remove(db);
    index({.roots = {entry.path()}});
    EXPECT_EQ(rows("SELECT root, checkpoint FROM checkpoints"), Lines{"~/run/1|~/run/1"}) << entry;
  }
}

TEST_F(Roots, TwoStepsOfOneRunCanEachBeARoot) {
  put("run", "tiny");
  index({.roots = {at("run/1"), at("run/2")}});
  EXPECT_EQ(rows("SELECT root, checkpoint_count, file_bytes > 0 FROM roots ORDER BY 1"),
            (Lines{"~/run/1|1|1", "~/run/2|1|1"}));
  scan::forget(db, at("run/1"));
  EXPECT_EQ(difference_from(fresh_state({.roots = {at("run/2")}})), "");
}

TEST_F(Roots, APartRefreshesOnlyItselfAndLeavesSucceededAt) {
  for (const char* path : {"a/1", "a/2", "ab/1", "ab/2"}) put(path);
  index();
  execute_in(db, "UPDATE _root SET succeeded_at = 1000, scanned_at = 1000");
  fs::rename(at("a/2"), at("a/3"));
  fs::rename(at("ab/2"), at("ab/3"));
  index_only("a");
  EXPECT_EQ(checkpoints(), (Lines{"~/a/1", "~/a/3", "~/ab/1", "~/ab/2"}));
  EXPECT_EQ(last_scan(), "ok|1|0|1|1");
  EXPECT_EQ(rows("SELECT root, succeeded_at, scanned_at > 1000, checkpoint_count FROM roots"), Lines{"~|1000|1|4"});
  index();
  EXPECT_EQ(rows("SELECT succeeded_at > 1000 FROM roots"), Lines{"1"});
}

TEST_F(Roots, ARootAboveAbsorbsOthersWithTheirHistory) {
  for (const char* path : {"a/run/1", "a/run/2", "b/run/1"}) put(path);
  index({.roots = {at("a"), at("b")}});
  fs::remove_all(at("a/run/2"));
  index_only("a");
  execute_in(db, "UPDATE _checkpoint SET first_seen_at = 1000");
  EXPECT_EQ(files_read_by(), Lines{});
  EXPECT_EQ(difference_from(fresh_state()), "");
  EXPECT_EQ(rows("SELECT root, count(*) FROM scans GROUP BY 1"), Lines{"~|4"});
  EXPECT_EQ(rows("SELECT DISTINCT first_seen_at FROM checkpoints"), Lines{"1000"});
  EXPECT_EQ(rows("SELECT count(*) FROM run_history"), Lines{"3"});
  EXPECT_EQ(removals(), Lines{"~/a/run/2|vanished"});
}

TEST_F(Roots, ARootThatFailsAbsorbsNothing) {
  put("a/run/1");
  put("../other/1");
  index_only("a");
  break_call(Call::list, "");
  EXPECT_FALSE(index({.roots = {root, at("../other")}}).saw_everything);
  EXPECT_EQ(rows("SELECT root FROM roots ORDER BY 1"), (Lines{"~/a", scratch / "other"}));
}

TEST_F(Roots, AMistypedRootIsRecordedOnlyBesideOneThatWasRead) {
  put("good/1");
  EXPECT_FALSE(index({.roots = {at("good"), at("typo")}}).saw_everything);
  EXPECT_EQ(rows("SELECT root, status FROM scans"), (Lines{"~/good|ok", "~/typo|failed"}));
  const std::string before = read_file(db);
  EXPECT_TRUE(contains(failure_of({.roots = {at("typo"), at("typo2")}}), "typo2"));
  EXPECT_TRUE(read_file(db) == before);
}

TEST_F(Roots, ManySiblingsCostOneLookAtTheirParent) {
  Lines roots;
  for (int i = 0; i < 20; ++i) {
    roots.push_back(at("step_2024/run-" + std::string(1, static_cast<char>('a' + i))));
    put(roots.back() + "/checkpoint_2", "flax-msgpack/checkpoint_2");
  }
  std::atomic<int> listings = 0;
  hooks.after_list = [&](const std::string&, storage::Listing&) { ++listings; };
  index({.roots = roots});
  EXPECT_EQ(checkpoints().size(), 20U);
  EXPECT_LE(listings, 2 * 20 + 1);
}

TEST_F(Roots, ANewEmptyRootIsNoFailure) {
  EXPECT_TRUE(index().saw_everything);
  EXPECT_TRUE(index().saw_everything);
  EXPECT_EQ(rows("SELECT root, checkpoint_count, file_bytes FROM roots"), Lines{"~|0|0"});
}

class Absence : public ArchiveTest {
 protected:
  Absence() {
    put("disk/run/1");
    put("home/run/1");
    hooks.after_list = [this](const std::string& directory, storage::Listing& listing) {
      if (is_mounted && is_within(directory, at("disk"))) ++listing.device;
    };
  }

  void unmount() {
    is_mounted = false;
    fs::rename(at("disk"), scratch / "unmounted");
    fs::create_directory(at("disk"));
  }

  bool is_mounted = false;
  const Lines both = {"~/disk/run/1", "~/home/run/1"};
};

TEST_F(Absence, AnEmptyOrMissingRootKeepsItsRowsUnlessAllowed) {
  index({.roots = {at("disk"), at("home")}});
  unmount();
  EXPECT_TRUE(contains(failure_of({.roots = {at("disk")}}), "is now empty"));
  fs::remove(at("disk"));
  EXPECT_TRUE(contains(failure_of({.roots = {at("disk")}}), "is now missing"));
  EXPECT_FALSE(index({.roots = {at("home"), at("disk")}}).saw_everything);
  EXPECT_EQ(last_scan(), "failed|0|0|0|0");
  EXPECT_EQ(checkpoints(), both);
  EXPECT_EQ(problems(), Lines{"~/disk|root_missing"});

  EXPECT_TRUE(index({.roots = {at("disk")}, .allow_empty = true}).saw_everything);
  EXPECT_EQ(removals(), Lines{"~/disk/run/1|vanished"});
  EXPECT_EQ(problems(), Lines{});
}

TEST_F(Absence, TheOnlyRootFailingIsRecordedUntilItIsBack) {
  index_only("disk");
  unmount();
  EXPECT_TRUE(contains(failure_of({.roots = {at("disk"), at("typo")}}), "is now empty"));
  EXPECT_EQ(checkpoints(), Lines{"~/disk/run/1"});
  EXPECT_EQ(rows("SELECT root, status, is_lower_bound FROM scans"), (Lines{"~/disk|ok|0", "~/disk|failed|1"}));
  EXPECT_EQ(rows("SELECT severity, code, root FROM findings"), Lines{"error|root_missing|~/disk"});
  EXPECT_EQ(rows("SELECT status FROM roots"), Lines{"failed"});
  fs::rename(scratch / "unmounted", at("disk"));
  index_only("disk");
  EXPECT_EQ(rows("SELECT status, (SELECT count(*) FROM findings) FROM roots"), Lines{"ok|0"});
}

TEST_F(Absence, AnUnmountedDiskKeepsItsRowsNightAfterNight) {
  is_mounted = true;
  index();
  unmount();
  for (int night = 0; night < 3; ++night) {
    index();
    EXPECT_EQ(last_scan(), "partial|0|0|1|0");
    EXPECT_EQ(problems(), Lines{"~/disk|root_missing"});
  }
  fs::rename(scratch / "unmounted", at("disk"));
  is_mounted = true;
  index();
  EXPECT_EQ(last_scan(), "ok|0|0|2|0");
  unmount();
  index({.allow_empty = true});
  EXPECT_EQ(difference_from(fresh_state()), "");
}

TEST_F(Absence, RefreshingADiskAloneDoesNotForgetThatItIsOne) {
  is_mounted = true;
  index();
  index_only("disk");
  unmount();
  index();
  EXPECT_EQ(checkpoints(), both);
}

TEST_F(Absence, ADiskThatComesBackBeforeTheScanEndsKeepsItsRows) {
  index_only("disk");
  std::atomic<bool> is_away = true;
  hooks.after_list = [&](const std::string& directory, storage::Listing& listing) {
    if (directory == at("disk") && is_away.exchange(false)) listing.entries.clear();
  };
  EXPECT_TRUE(contains(failure_of({.roots = {at("disk")}}), "empty"));
  EXPECT_EQ(removals(), Lines{});
}

TEST_F(Absence, AnEmptiedDirectoryThatIsNoMountPointIsBelieved) {
  index();
  unmount();
  EXPECT_TRUE(index().saw_everything);
  EXPECT_EQ(removals(), Lines{"~/disk/run/1|vanished"});
}

TEST_F(Absence, AMissingRootStaysProtectedOnceAbsorbed) {
  index_only("disk/run");
  unmount();
  for (int night = 0; night < 3; ++night) {
    EXPECT_FALSE(index().saw_everything);
    EXPECT_EQ(checkpoints(), both);
  }
  index({.allow_empty = true});
  EXPECT_EQ(difference_from(fresh_state()), "");
}

TEST_F(Absence, ADirectoryThatCannotBeListedKeepsAllBelowIt) {
  write_file(at("disk/run/config.json"), "{}");
  index();
  Lines before = present_state(db);
  std::erase_if(before, [](const std::string& row) { return row.starts_with("roots:"); });
  execute_in(db, "UPDATE _root SET succeeded_at = 1000");
  break_call(Call::list, "disk", Cause::denied);
  EXPECT_FALSE(index({.allow_empty = true}).saw_everything);
  const Lines after = present_state(db);
  EXPECT_TRUE(std::includes(after.begin(), after.end(), before.begin(), before.end()));
  EXPECT_EQ(problems(), Lines{"~/disk|permission_denied"});
  EXPECT_EQ(rows("SELECT succeeded_at, checkpoint_count, status FROM roots"), Lines{"1000|2|partial"});
}

TEST_F(Absence, OneFileSystemLeavesOtherDisksOut) {
  is_mounted = true;
  index();
  EXPECT_TRUE(index({.options = {.one_file_system = true}}).saw_everything);
  EXPECT_EQ(removals(), Lines{"~/disk/run/1|excluded"});
  index_only("disk/run");
  EXPECT_EQ(checkpoints(), Lines{"~/home/run/1"});
  index({.options = {.one_file_system = false}});
  EXPECT_EQ(checkpoints(), both);
}

}  // namespace
}  // namespace ckptdb::test
