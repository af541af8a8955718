#include "support/archive.h"
#include "support/manual_clock.h"

namespace ckptdb::test {
namespace {

using std::chrono::days;

class History : public ArchiveTest {
 protected:
  [[nodiscard]] Lines history() const {
    return rows("SELECT scan_id, run, checkpoint_count FROM run_history ORDER BY 1, 2");
  }

  static constexpr std::int64_t kDaySeconds = 86400;
  ManualClock time;
};

TEST_F(History, OlderHistoryIsDroppedOnlyWhenAsked) {
  put("still/1");
  put("gone/1");
  for (int night = 1; night <= 5; ++night) {
    time.advance(days(1));
    fs::remove_all(at(night == 2 ? "gone" : "none"));
    fs::remove_all(at("rotates"));
    put("rotates/" + std::to_string(night));
    index();
  }
  EXPECT_EQ(removals().size(), 5U);
  index({.update = {.keep_history_seconds = kDaySeconds}});
  EXPECT_EQ(rows("SELECT scan_id FROM scans"), (Lines{"4", "5", "6"}));
  EXPECT_EQ(removals(), (Lines{"~/rotates/3|vanished", "~/rotates/4|vanished"}));
  EXPECT_EQ(rows("SELECT run, checkpoint_count FROM run_history WHERE scan_id = 4 ORDER BY 1"),
            (Lines{"~/rotates|1", "~/still|1"}));
  EXPECT_EQ(difference_from(fresh_state()), "");
}

TEST_F(History, EachPlaceKeepsItsLastScan) {
  put("a/1");
  put("b/1");
  index();
  index();
  index_only("b");
  time.advance(days(9));
  index({.roots = {at("a")}, .update = {.keep_history_seconds = kDaySeconds}});
  EXPECT_EQ(rows("SELECT scan_id, scope FROM scans ORDER BY 1"), (Lines{"2|~", "3|~/b", "4|~/a"}));
  EXPECT_EQ(history(), (Lines{"2|~/a|1", "2|~/b|1"}));
}

TEST_F(History, TheFileShrinksWhenMostOfItIsDropped) {
  put("run/1");
  index();
  const auto size_before = fs::file_size(db);
  execute_in(db, R"(CREATE TABLE notes AS SELECT 'keep';
    WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 10000)
    INSERT INTO _removed SELECT printf('/%0300d', i), '/run', i, 1, 1, 1, 'vanished' FROM n)");
  index({.update = {.keep_history_seconds = kDaySeconds}});
  EXPECT_LT(fs::file_size(db), size_before + 100'000);
  EXPECT_EQ(rows("SELECT * FROM notes"), Lines{"keep"});
  EXPECT_EQ(files_read_by(), Lines{});
}

TEST_F(History, ARootIsPartialUntilAllOfItIsRead) {
  put("open/1");
  put("shut/1");
  break_call(Call::list, "shut", Cause::denied);
  index();
  index_only("open");
  EXPECT_EQ(rows("SELECT status FROM roots"), Lines{"partial"});
  EXPECT_EQ(rows("SELECT location, code FROM gaps"), Lines{"~/shut|permission_denied"});
  hooks = {};
  index_only("shut");
  EXPECT_EQ(rows("SELECT status FROM roots"), Lines{"ok"});
  EXPECT_EQ(rows("SELECT status, is_lower_bound FROM scans ORDER BY scan_id"), (Lines{"partial|1", "ok|1", "ok|0"}));
}

TEST_F(History, BytesThatBecomeReadableAreNoGrowth) {
  for (const char* path : {"shut/1", "half/1", "grows/1"}) put(path);
  hooks.before = [&](Call call, const std::string& location) {
    const bool is_shut = call == Call::list && (location == at("shut") || location == at("half/1/state"));
    return is_shut ? fail(Cause::denied, "The test shut it") : Result<>();
  };
  index();
  hooks = {};
  put("grows/2");
  index();
  const std::string step_bytes = rows("SELECT file_bytes FROM checkpoints WHERE step = 2").front();
  EXPECT_EQ(rows("SELECT sum(iif(scan_id = 2, file_bytes, -file_bytes) - newly_read_bytes) FROM scans"),
            Lines{step_bytes});
  EXPECT_EQ(rows("SELECT run, newly_read_bytes > 0 FROM run_history WHERE scan_id = 2 ORDER BY 1"),
            (Lines{"~/grows|0", "~/half|1", "~/shut|1"}));
  put("shut/2");
  index();
  EXPECT_EQ(rows("SELECT newly_read_bytes FROM scans WHERE scan_id = 3"), Lines{"0"});
}

TEST_F(History, OtherFilesGrowOnlyByWhatBothScansCouldRead) {
  const auto growth = [&] {
    index();
    return rows("SELECT other_growth_bytes FROM scans ORDER BY scan_id").back();
  };
  put("run/1");
  write_file(at("run/train.log"), std::string(100, 'x'));
  write_file(at("data/samples.txt"), std::string(5000, 'x'));
  EXPECT_EQ(growth(), "NULL");
  EXPECT_EQ(growth(), "0");
  write_file(at("run/train.log"), std::string(170, 'x'));
  put("run/2");
  EXPECT_EQ(growth(), "70");
  break_call(Call::list, "data", Cause::denied);
  EXPECT_EQ(growth(), "0");
  hooks = {};
  EXPECT_EQ(growth(), "NULL");
  write_file(at("run/train.log"), "");
  EXPECT_EQ(growth(), "-170");
}

}  // namespace
}  // namespace ckptdb::test
