// Digests, findings and ages follow a checkpoint's files, and never pass to another checkpoint.
#include <fmt/format.h>

#include <cmath>

#include "scan/merge/merge.h"
#include "scan/scrub/scrubbing.h"
#include "support/manual_clock.h"
#include "util/text.h"

namespace ckptdb::test {
namespace {

using namespace std::chrono_literals;
using testing::ElementsAre;

class Following : public Scrubbing {
 protected:
  static void set_time(const fs::path& file, std::chrono::nanoseconds since_epoch) {
    fs::last_write_time(file, std::chrono::file_clock::from_sys(std::chrono::sys_seconds() + since_epoch));
  }

  void save_at(const std::string& path, const Weights& weights, std::chrono::nanoseconds time) const {
    write_safetensors(at(path), weights);
    set_time(at(path), 1'700'000'000s + time);
  }

  // Like `cp -a`.
  static void copy_with_times(const fs::path& from, const fs::path& to) {
    copy_tree(from, to);
    for (const fs::directory_entry& one : fs::recursive_directory_iterator(from)) {
      if (one.is_regular_file()) fs::last_write_time(to / one.path().lexically_relative(from), one.last_write_time());
    }
  }

  void rot(const std::string& path) const { flip_bit(at(path), 8 * fs::file_size(at(path)) - 30); }

  void next_night(const scan::Request& request = {}) {
    clock.advance(24h);
    index(request);
  }

  [[nodiscard]] Lines value_findings() const {
    return rows(
        "SELECT checkpoint, code FROM findings WHERE code GLOB 'values_*' OR code GLOB 'non_finite*' ORDER BY 1");
  }

  // All that must follow the files, without their paths.
  [[nodiscard]] Lines knowledge() const {
    return rows(R"(
      SELECT printf('%s %s', keys, digest) FROM tensor_values
      UNION ALL SELECT printf('%d %d %s', first_seen_at, is_good, weights_digest) FROM checkpoints
      UNION ALL SELECT printf('%s %d', code, first_seen_at) FROM findings WHERE code = 'values_changed' ORDER BY 1)");
  }

  // Leaves the index as release 2 would have written it.
  void downgrade() const {
    const std::string old = scratch / "old.sqlite";
    write_file(old, "");
    {
      db::Connection file(old, db::Access::read_write);
      db::migrate(file, {db::migrations()[0], db::migrations()[1]});
      file.execute("ATTACH ?1 AS newer", db);
      for (const std::string& table : rows_of(db, "SELECT name FROM sqlite_schema WHERE type = 'table'")) {
        db::Statement columns = file.prepare("SELECT group_concat(name) FROM pragma_table_info(?, 'main')");
        if (!columns.with(table).step() || columns.is_null(0) ||
            is_one_of(table, {"_checksum", "_meta", "_reading", "_log", "_curve", "_point"}))
          continue;
        file.execute(fmt::format("INSERT OR REPLACE INTO main.{0} SELECT {1} FROM newer.{0}", table, columns.text(0)));
      }
    }
    fs::rename(old, db);
  }

  ManualClock clock;
};

// Step 2 has rotted. The parameter is what its times have beyond whole seconds.
class RottenStep : public Following, public testing::WithParamInterface<std::chrono::nanoseconds> {
 protected:
  RottenStep() {
    save_at("run/model_1.safetensors", random_weights(1), 1s + GetParam());
    save_at("run/model_2.safetensors", random_weights(2), 2s + GetParam());
    put("other/1");
    index();
    scrub();
    rot("run/model_2.safetensors");
    clock.advance(1h);
    scrub_again();
    known = knowledge();
  }

  [[nodiscard]] static bool has_exact_times() { return GetParam() != 0ns; }

  void expect_followed(const std::string& rotten) {
    EXPECT_EQ(knowledge(), known);
    EXPECT_EQ(rows("SELECT count(*) FROM checkpoints WHERE scrubbed_at IS NULL"), Lines{"0"});
    clock.advance(1h);
    scrub_again();
    EXPECT_EQ(knowledge(), known);
    EXPECT_EQ(value_findings(), Lines{rotten + "|values_changed"});
  }

  // The index cannot prove that these are the files that it has read.
  void expect_followed_once_read(const std::string& rotten) {
    EXPECT_EQ(value_findings(), Lines{rotten + (has_exact_times() ? "|values_changed" : "|values_in_doubt")});
    if (has_exact_times()) {
      EXPECT_EQ(knowledge(), known);
    }
    EXPECT_EQ(rows("SELECT checkpoint FROM checkpoints WHERE NOT is_good AND scrubbed_at IS NULL"), Lines{rotten});
    scrub();
    EXPECT_EQ(value_findings(), Lines{rotten + "|values_changed"});
    EXPECT_EQ(rows("SELECT count(*) FROM checkpoints WHERE scrubbed_at IS NULL"), Lines{"0"});
  }

  const std::string moved = scratch / "moved";
  Lines known;
};

INSTANTIATE_TEST_SUITE_P(Times, RottenStep, testing::Values(0ns, 123ns));

TEST_P(RottenStep, FollowsARenamedRunAndStep) {
  fs::rename(at("run"), at("final"));
  fs::rename(at("other/1"), at("other/7"));
  next_night();
  expect_followed("~/final/model_2.safetensors");
  if (!has_exact_times()) return;  // That takes birth times, which not every file system has.
  fs::rename(at("final/model_2.safetensors"), at("final/model_20.safetensors"));
  next_night();
  expect_followed("~/final/model_20.safetensors");
}

TEST_P(RottenStep, IsKnownByItsValuesInACopyThatLostItsTimes) {
  fs::copy(at("run"), at("copy"));
  fs::remove_all(at("run"));
  next_night();
  scrub();
  EXPECT_EQ(value_findings(), Lines{"~/copy/model_2.safetensors|values_changed"});
}

TEST_P(RottenStep, FollowsAMovedRootWhetherOrNotTheOldOneIsForgottenFirst) {
  fs::rename(root, moved);
  scan::forget(db, root);
  next_night({.roots = {moved}});
  expect_followed(moved + "/run/model_2.safetensors");
  fs::rename(moved, root);
  next_night();
  EXPECT_THAT(value_findings(), testing::Contains("~/run/model_2.safetensors|values_changed"));
  scan::forget(db, moved);
  expect_followed("~/run/model_2.safetensors");
  EXPECT_EQ(rows("SELECT count(*) FROM _value_set"), Lines{"3"});
}

TEST_P(RottenStep, FollowsAMoveToAnotherDisk) {
  copy_with_times(root, moved);
  next_night({.roots = {moved}});
  fs::remove_all(root);
  scan::forget(db, root);
  expect_followed_once_read(moved + "/run/model_2.safetensors");
}

TEST_P(RottenStep, OutlastsNightsAwayAndAShortHistory) {
  fs::rename(at("run"), moved);
  for (int night = 0; night < 3; ++night) next_night({.update = {.keep_history_seconds = 1}});
  fs::rename(moved, at("run"));
  next_night();
  expect_followed("~/run/model_2.safetensors");
}

TEST_P(RottenStep, OutlastsNotesAndOptionsThatHideIt) {
  for (const char* note : {"README.md", "state/README", "state/notes/eval.bin", "state/d/notes.txt"})
    write_file(at("other/1/") + note, "keep");
  next_night({.options = {.excludes = Lines{"model_2*"}}});
  next_night({.options = {.excludes = Lines{}, .formats = Lines{"orbax"}}});
  next_night({.options = {.formats = Lines{"all"}}});
  expect_followed("~/run/model_2.safetensors");
}

TEST_P(RottenStep, FollowsThroughShardsAndAMerge) {
  fs::rename(at("run"), at("final"));
  clock.advance(24h);
  const Lines shards = {scratch / "0.sqlite", scratch / "1.sqlite"};
  for (const unsigned number : {0, 1})
    index({.index_file = shards[number], .shard = scan::Shard{.index = number, .count = 2}});
  merge::merge_shards({.index_file = db, .shard_files = shards});
  expect_followed("~/final/model_2.safetensors");
}

TEST_P(RottenStep, OutlastsARebuild) {
  next_night({.update = {.rebuild = true}});
  expect_followed("~/run/model_2.safetensors");
}

TEST_P(RottenStep, OutlastsARebuildWithAnyPageLostButThatOfTheDigests) {
  constexpr std::size_t kPageBytes = 16384;
  const std::string sound = read_file(db);
  for (const std::string& page : rows(R"(SELECT rootpage FROM sqlite_schema
      WHERE name IN ('_item', '_checkpoint', '_tree', '_tree_leaf', '_leaf_type', '_value_set', '_table_checksum'))")) {
    write_file(db, std::string(sound).replace((std::stoul(page) - 1) * kPageBytes, kPageBytes, kPageBytes, '\0'));
    next_night({.update = {.rebuild = true}});
    EXPECT_EQ(value_findings(), Lines{"~/run/model_2.safetensors|values_changed"}) << page;
    scrub_again();
    EXPECT_EQ(value_findings(), Lines{"~/run/model_2.safetensors|values_changed"}) << page;
  }
}

TEST_P(RottenStep, ADigestThatRottedInTheIndexIsNoFindingAfterARebuild) {
  const Lines before = digests();
  std::uint64_t digest = std::stoull(rows("SELECT digest FROM tensor_values WHERE item GLOB '*_1.*'")[0], nullptr, 16);
  std::string stored;
  for (int byte = 0; byte < 6; ++byte, digest >>= 8U) stored.insert(stored.begin(), static_cast<char>(digest));
  std::string bytes = read_file(db);
  bytes.at(bytes.find(stored)) ^= 1;
  write_file(db, bytes);
  next_night({.update = {.rebuild = true}});
  EXPECT_EQ(scrubbed(), Lines{});
  scrub();
  EXPECT_EQ(digests(), before);
  EXPECT_EQ(knowledge(), known);
}

TEST_P(RottenStep, OutlastsAnUpgradeFromVersion2) {
  downgrade();
  next_night();
  expect_followed("~/run/model_2.safetensors");
  downgrade();
  next_night({.update = {.rebuild = true}});
  EXPECT_EQ(value_findings(), Lines{"~/run/model_2.safetensors|values_changed"});
}

TEST_P(RottenStep, FollowsARenameThatCameBeforeTheUpgrade) {
  downgrade();
  fs::rename(at("run"), at("final"));
  fs::rename(at("final/model_2.safetensors"), at("final/model_20.safetensors"));
  write_file(at("other/1/state/README"), "keep");
  next_night();
  expect_followed_once_read("~/final/model_20.safetensors");
}

TEST_P(RottenStep, ItsCopyIsRottenTooAndAnEarlierBackupIsNot) {
  copy_with_times(at("run"), at("copy"));
  copy_with_times(at("run"), at("backup"));
  rot("backup/model_2.safetensors");
  next_night();
  EXPECT_EQ(scrubbed().size(), 3);
  EXPECT_THAT(value_findings(),
              ElementsAre("~/backup/model_2.safetensors|values_in_doubt", "~/copy/model_2.safetensors|values_in_doubt",
                          "~/run/model_2.safetensors|values_changed"));
  scrub();
  EXPECT_THAT(value_findings(),
              ElementsAre("~/copy/model_2.safetensors|values_changed", "~/run/model_2.safetensors|values_changed"));
}

TEST_P(RottenStep, ABadCopyIsFoundOnlyIfTheTimesAreExact) {
  copy_with_times(at("run"), at("copy"));
  fs::remove(at("copy/model_2.safetensors"));
  rot("copy/model_1.safetensors");
  next_night();
  next_night({.update = {.rebuild = true}});
  next_night({.full = true});
  scrub();
  EXPECT_EQ(std::ranges::count(value_findings(), "~/copy/model_1.safetensors|values_changed"), has_exact_times());
}

TEST_P(RottenStep, AnotherCheckpointWithItsNameSizeAndTimeIsJudgedOnItsOwn) {
  fs::remove_all(at("run"));
  next_night();
  for (const char* run : {"run", "trial"}) {
    save_at(run + std::string("/model_1.safetensors"), random_weights(3), 1s + GetParam());
    save_at(run + std::string("/model_2.safetensors"), random_weights(4), 2s + GetParam());
  }
  next_night();
  EXPECT_EQ(scrubbed(), Lines{"~/other/1"});
  scrub();
  EXPECT_EQ(value_findings(), Lines{});
  const Lines read = digests();
  fs::remove(db);
  index();
  scrub();
  EXPECT_EQ(digests(), read);
}

TEST_P(RottenStep, VanishedStepsAreKeptForAMonthAndTheirFaultsForAYear) {
  save_at("run/model_3.safetensors", random_weights(3), 3s);
  for (const char* gone : {"run/model_1.safetensors", "run/model_2.safetensors", "other"}) fs::remove_all(at(gone));
  next_night();
  const auto sets_after = [&](int days) {
    clock.advance(days * 24h);
    index();
    return rows("SELECT path FROM _value_set ORDER BY 1");
  };
  EXPECT_EQ(sets_after(29).size(), 3);
  EXPECT_THAT(sets_after(2), ElementsAre("~/other/1/state", "~/run/model_2.safetensors"));
  EXPECT_EQ(sets_after(333).size(), 2);
  EXPECT_EQ(sets_after(2), Lines{});
  EXPECT_EQ(rows("SELECT 1 FROM _value UNION ALL SELECT 1 FROM _former_item"), Lines{});
  EXPECT_EQ(rows("SELECT count(*) FROM _tree"), Lines{"1"});
}

TEST_F(Following, TwinsKeepTheirOwnValuesWhenTheySwapNames) {
  Weights diverged = random_weights(2);
  diverged["layers.0.weight"][0] = NAN;
  save_at("a/model.safetensors", random_weights(1), 0s);
  save_at("b/model.safetensors", diverged, 0s);
  save_at("c/model.safetensors", random_weights(3), 0s);
  index();
  for (const char* trial : {"a", "b"}) scrub({.selection = {.scope = at(trial)}});
  fs::rename(at("a"), at("d"));
  fs::rename(at("b"), at("a"));
  fs::rename(at("c"), at("b"));
  next_night({.full = true});
  EXPECT_EQ(scrubbed(), (Lines{"~/a", "~/d"}));
  EXPECT_EQ(value_findings(), Lines{"~/a|non_finite_weights"});
  scrub_again();
  EXPECT_EQ(value_findings(), Lines{"~/a|non_finite_weights"});
}

TEST_F(Following, SiblingsThatWereWrittenInOneInstantAreNoCopies) {
  for (const char* step : {"run/model_1.safetensors", "run/model_2.safetensors"}) save_at(step, random_weights(1), 5ns);
  rot("run/model_1.safetensors");
  index();
  scrub({.selection = {.only_latest = true}});
  fs::remove(at("run/model_2.safetensors"));
  next_night();
  EXPECT_EQ(digests(), Lines{});
  scrub();
  EXPECT_EQ(value_findings(), Lines{});
}

TEST_F(Following, AnUnreadCheckpointKeepsItsAge) {
  put("run/1");
  index();
  const Lines age = rows("SELECT first_seen_at FROM checkpoints");
  fs::rename(at("run"), at("final"));
  next_night();
  EXPECT_EQ(rows("SELECT first_seen_at FROM checkpoints"), age);
}

TEST_F(Following, ReadingsThatWaitInTheSpoolOutlastARenameAndARebuild) {
  save_at("run/model_1.safetensors", random_weights(1), 5ns);
  put("other/1");
  index();
  {
    const db::Lock lock(db);
    scrub({.selection = {.scope = at("run")}});
    ASSERT_TRUE(outcome.busy);
  }
  rot("run/model_1.safetensors");
  fs::rename(at("run"), scratch / "away");
  next_night({.update = {.rebuild = true}});
  scrub();
  fs::rename(scratch / "away", at("final"));
  next_night();
  EXPECT_EQ(scrub(), Lines{});
  scrub_again();
  EXPECT_EQ(value_findings(), Lines{"~/final/model_1.safetensors|values_changed"});
}

}  // namespace
}  // namespace ckptdb::test
