#include "support/archive.h"
#include "support/manual_clock.h"
#include "util/clock.h"
#include "util/text.h"

namespace ckptdb::test {
namespace {

class FaultSweep : public ArchiveTest {
 protected:
  FaultSweep() {
    put("run/1");
    put("run/metadata", "manager-metrics/metadata");
    put("run/1/nested/checkpoint_3", "flax-msgpack/checkpoint_2");
    put("flax/checkpoint_2", "flax-msgpack/checkpoint_2");
    put("flax/weights.msgpack", "flax-msgpack/checkpoint_2");
    put("old/step_5/params", "no-metadata/aggregated");
    put("old/plain", "no-metadata/plain");
    put("old/2.orbax-checkpoint-tmp/state", "aggregated/all");
    fs::remove(at("old/plain/checkpoint"));
    write_file(at("run/config.json"), "{}");
    link("run/best", "1");
  }

  // Scans with the Nth call failing. False if there were not that many.
  bool index_with_fault(int nth, scan::Request request) {
    int calls = 0;
    hooks.before = [&](Call, const std::string& location) {
      if (++calls != nth) return Result<>();
      broken = location;
      return Result<>(fail(Cause::io, "The test broke it"));
    };
    request.jobs = 1;
    was_refused = !failure_of(request).empty();
    hooks = {};
    return calls >= nth;
  }

  // A probe that fails and changes no answer need not be reported.
  void expect_reported_unless_harmless(const Lines& clean) {
    if (was_refused || difference_from(clean).empty()) return;
    ++reported;
    EXPECT_TRUE(last_scan().starts_with("partial")) << difference_from(clean);
    EXPECT_NE(rows("SELECT 1 FROM problems WHERE code = 'io_error'"), Lines{});
    EXPECT_EQ(rows("SELECT checkpoint FROM checkpoints WHERE status = 'damaged'"), Lines{});
  }

  [[nodiscard]] Lines identities() const {
    return rows(R"(SELECT checkpoint, '' FROM checkpoints UNION ALL SELECT item, keys || shape FROM leaves
      UNION ALL SELECT checkpoint, name FROM metrics UNION ALL SELECT run, name FROM documents
      UNION ALL SELECT alias, '' FROM aliases UNION ALL SELECT run, owner FROM runs ORDER BY 1, 2)");
  }

  std::string broken;
  bool was_refused = false;
  int reported = 0;
};

TEST_F(FaultSweep, AnyFaultInAFirstScanIsReportedAndHealed) {
  const Lines clean = fresh_state();
  for (int nth = 1; index_with_fault(nth, {}); ++nth) {
    SCOPED_TRACE(broken);
    expect_reported_unless_harmless(clean);
    EXPECT_TRUE(index().saw_everything);
    EXPECT_EQ(difference_from(clean), "");
    fs::remove(db);
  }
  EXPECT_GT(reported, 25);
}

TEST_F(FaultSweep, AnyFaultInALaterScanLosesNoRow) {
  index();
  const Lines clean = present_state(db);
  const Lines known = identities();
  for (int nth = 1; index_with_fault(nth, {.full = true}); ++nth) {
    SCOPED_TRACE(broken);
    expect_reported_unless_harmless(clean);
    EXPECT_EQ(identities(), known);
    EXPECT_TRUE(index().saw_everything);
    EXPECT_EQ(difference_from(clean), "");
    ASSERT_EQ(removals(), Lines{});
  }
  EXPECT_GT(reported, 25);
}

TEST_F(FaultSweep, AnyFaultInAScanOfAPartLosesNoRow) {
  index();
  const Lines clean = present_state(db);
  const Lines known = identities();
  for (int nth = 1; index_with_fault(nth, {.roots = {at("old/step_5/params")}, .full = true}); ++nth) {
    SCOPED_TRACE(broken);
    expect_reported_unless_harmless(clean);
    EXPECT_EQ(identities(), known);
    index_only("old/step_5/params");
    EXPECT_EQ(difference_from(clean), "");
  }
  EXPECT_GT(reported, 2);
}

class Moving : public ArchiveTest {
 protected:
  Moving() { put("run", "tiny"); }

  // Makes `change` just before the Nth storage call. False if there were not that many.
  bool index_changing_at(int nth, const std::function<void()>& change) {
    int calls = 0;
    hooks.before = [&](Call, const std::string& location) {
      if (location.starts_with(root) && ++calls == nth) change();
      return Result<>();
    };
    fs::remove(db);
    EXPECT_TRUE(index({.jobs = 1}).saw_everything) << nth << joined(problems(), "\n");
    hooks = {};
    EXPECT_EQ(problems(), Lines{}) << nth;
    return calls >= nth;
  }

  // As if the files were written long ago, so that the scan does not wait for them to settle.
  void age_files() {
    hooks.after_list = [](const std::string&, storage::Listing& listing) {
      listing.changed_ns = 1;
      for (storage::Entry& entry : listing.entries) entry.changed_ns = 1;
    };
  }
};

TEST_F(Moving, ACheckpointRotatedAwayAtAnyMomentIsNoProblem) {
  fs::remove_all(at("run/2"));
  put("run/checkpoint_2", "flax-msgpack/checkpoint_2");
  put("run/weights.msgpack", "flax-msgpack/checkpoint_2");
  put("run/old", "no-metadata/aggregated");
  int nth = 0;
  const auto rotate = [&] { fs::rename(at("run"), scratch / "aside"); };
  for (age_files(); index_changing_at(++nth, rotate); age_files()) fs::rename(scratch / "aside", at("run"));
  EXPECT_GT(nth, 15);
}

TEST_F(Moving, ACheckpointReplacedAtAnyMomentIsReadWhole) {
  fs::rename(at("run/2"), scratch / "other");
  const auto replace = [&] {
    fs::rename(at("run/1"), scratch / "aside");
    fs::rename(scratch / "other", at("run/1"));
    fs::rename(scratch / "aside", scratch / "other");
  };
  int nth = 0;
  for (age_files(); index_changing_at(++nth, replace); age_files()) EXPECT_EQ(statuses(), Lines{"~/run/1|complete"});
  EXPECT_GT(nth, 10);
}

TEST_F(Moving, ACopyThatFinishesDuringTheScanIsComplete) {
  fs::rename(at("run/1/state/ocdbt.process_0/d"), scratch / "late");
  hooks.before = [&](Call call, const std::string& location) {
    if (call == Call::read && location == at("run/1/state/_METADATA") && fs::exists(scratch / "late")) {
      fs::rename(scratch / "late", at("run/1/state/ocdbt.process_0/d"));
    }
    return Result<>();
  };
  index({.jobs = 1});
  EXPECT_EQ(statuses(), (Lines{"~/run/1|complete", "~/run/2|complete"}));
}

TEST_F(Moving, OneThatKeepsGrowingIsIncompleteAndIsLookedAtAgain) {
  damage("run/1");
  int files = 0;
  age_files();
  hooks.before = [&](Call, const std::string& location) {
    if (location == at("run/1")) write_file(at("run/1/state/d/" + std::to_string(++files)), "more");
    return Result<>();
  };
  EXPECT_TRUE(index({.jobs = 1}).saw_everything);
  EXPECT_EQ(problems(), Lines{"~/run/1|still_changing"});
  EXPECT_EQ(statuses().front(), "~/run/1|incomplete");
  hooks.before = {};
  index();
  EXPECT_EQ(statuses().front(), "~/run/1|damaged");
}

TEST_F(Moving, OneThatIsBeingDeletedSlowlyIsNotDamaged) {
  // Deleting a file touches only its directory.
  ManualClock time;
  const std::int64_t deleted_at = unix_nanoseconds();
  std::optional<Stopwatch> since_first_deletion;
  hooks.after_list = [&](const std::string& directory, storage::Listing& listing) {
    for (storage::Entry& entry : listing.entries) entry.changed_ns = 1;
    listing.changed_ns = since_first_deletion ? deleted_at : 1;
    if (directory == at("run/1/state") && !since_first_deletion) {
      since_first_deletion.emplace();
      damage("run/1");
    }
  };
  hooks.before = [&](Call, const std::string&) {
    if (since_first_deletion && since_first_deletion->seconds() > 0.1) fs::remove_all(at("run/1"));
    return Result<>();
  };
  EXPECT_TRUE(index({.jobs = 1}).saw_everything);
  EXPECT_EQ(statuses(), Lines{"~/run/2|complete"});
}

}  // namespace
}  // namespace ckptdb::test
