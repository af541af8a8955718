#include <fmt/format.h>

#include "support/archive.h"
#include "support/manual_clock.h"
#include "util/text.h"

namespace ckptdb::test {
namespace {

using std::chrono::days;
using std::chrono::hours;

class Findings : public ArchiveTest {
 protected:
  void save(const std::string& path, const std::string& loss) const {
    put(path);
    write_file(at(path + "/metrics/metrics"), fmt::format(R"({{"loss": {}}})", loss));
  }

  void save_without_weights(const std::string& path) const {
    write_file(at(path + "/_CHECKPOINT_METADATA"), R"({"commit_timestamp_nsecs": 4000000000000000000})");
    put(path + "/opt_state", "tiny/1/state");
  }

  [[nodiscard]] Lines findings() const { return rows("SELECT code, location, last_good FROM findings ORDER BY 1, 2"); }
  [[nodiscard]] Lines good() const { return rows("SELECT checkpoint FROM checkpoints WHERE is_good ORDER BY 1"); }

  // The age of each finding, in days.
  [[nodiscard]] Lines ages() const {
    return rows(fmt::format("SELECT code, ({} - first_seen_at) / 86400 FROM findings ORDER BY 1, 2", unix_seconds()));
  }

  ManualClock time;
};

TEST_F(Findings, ADivergedRunHasAFindingAndALastGoodStep) {
  save("run/1", "2");
  save("run/2", "1");
  save("run/3", "NaN");
  index();
  EXPECT_EQ(rows("SELECT severity, code, checkpoint, run, experiment, last_good, root FROM findings"),
            Lines{"error|metric_diverged|~/run/3|~/run|~/run|~/run/2|~"});
  EXPECT_EQ(good(), (Lines{"~/run/1", "~/run/2"}));
  EXPECT_EQ(rows("SELECT latest_checkpoint, last_good_checkpoint FROM runs"), Lines{"~/run/3|~/run/2"});

  save("run/4", "1");
  index();
  EXPECT_EQ(findings(), Lines{});
  EXPECT_EQ(difference_from(fresh_state()), "");
}

TEST_F(Findings, ALogDecidesWhetherItsRunDiverged) {
  put("exp/checkpoints/100");
  put("exp/checkpoints/200");
  const std::string log = "step,train_loss\n100,2.5\n150,nan\n200,nan\n";
  write_file(at("exp/metrics.csv"), log);
  index();
  EXPECT_EQ(rows("SELECT code, experiment, checkpoint, last_good FROM findings"),
            Lines{"metric_diverged|~/exp|~/exp/checkpoints/200|~/exp/checkpoints/100"});
  write_file(at("exp/metrics.csv"), log + "210,2.4\n");
  index();
  EXPECT_EQ(findings(), Lines{});
  EXPECT_EQ(good().size(), 2U);
}

TEST_F(Findings, AFaultKeepsItsTimeThroughRescansAndABadNight) {
  put("run/1");
  put("run/2");
  damage("run/2");
  index();
  time.advance(days(1));
  index({.full = true});
  time.advance(days(1));
  break_call(Call::list, "run/2");
  index();
  EXPECT_EQ(ages(), (Lines{"io_error|0", "newest_is_bad|2"}));
  hooks = {};
  time.advance(days(1));
  index();
  EXPECT_EQ(rows("SELECT count(DISTINCT first_seen_at), count(DISTINCT code) FROM findings"), Lines{"1|2"});
  EXPECT_EQ(ages().back(), "newest_is_bad|3");
}

TEST_F(Findings, AFaultThatWasMendedIsNewWhenItReturns) {
  put("run/1");
  damage("run/1");
  index();
  fs::remove_all(at("run/1"));
  put("run/1");
  index();
  EXPECT_EQ(findings(), Lines{});
  time.advance(days(5));
  damage("run/1");
  index();
  EXPECT_EQ(ages().back(), "newest_is_bad|0");
}

TEST_F(Findings, OnlyRunsThatChangedAreJudgedAgain) {
  put("still/1");
  put("busy/1");
  index();
  execute_in(db, "UPDATE _checkpoint SET not_good_because = 'Left by the test.'");
  put("busy/2");
  index();
  EXPECT_EQ(good(), (Lines{"~/busy/1", "~/busy/2"}));
}

TEST_F(Findings, ASaveBecomesAbandonedWithTimeAlone) {
  put("run/1");
  put("run/2.orbax-checkpoint-tmp/state", "tiny/1/state");
  for (const auto& entry : fs::recursive_directory_iterator(at("run/2.orbax-checkpoint-tmp"))) {
    fs::last_write_time(entry, fs::file_time_type::clock::now());
  }
  index();
  EXPECT_EQ(findings(), Lines{"save_in_progress|~/run/2.orbax-checkpoint-tmp|NULL"});
  time.advance(hours(25));
  EXPECT_EQ(files_read_by(), Lines{});
  EXPECT_EQ(findings(), (Lines{"abandoned_save|~/run/2.orbax-checkpoint-tmp|NULL", "newest_is_bad|~/run|~/run/1"}));
}

TEST_F(Findings, TheSeriesWithWeightsStandsForItsRun) {
  put("run/params_1");
  save_without_weights("run/opt_state_1");
  index({.options = {.roles = Lines{"opt_state:*=optimizer"}}});
  EXPECT_EQ(rows("SELECT latest_checkpoint, last_good_checkpoint, param_count > 0 FROM runs"),
            Lines{"~/run/params_1|~/run/params_1|1"});
  EXPECT_EQ(findings(), Lines{});
}

TEST_F(Findings, ADeletedRunOrModelIsAWarningForAWeek) {
  for (const char* path : {"gone/1", "gone/2", "rotates/1", "rotates/2", "models/base", "models/large", "skipped/1"}) {
    put(path);
  }
  put("saved/final.orbax-checkpoint-tmp");
  index();
  for (const char* path : {"gone", "rotates/1", "models/base"}) fs::remove_all(at(path));
  fs::rename(at("saved/final.orbax-checkpoint-tmp"), at("saved/final"));
  index({.options = {.excludes = Lines{"skipped"}}});
  EXPECT_EQ(rows("SELECT severity, code, location FROM findings ORDER BY code"),
            (Lines{"warning|model_deleted|~/models/base", "warning|run_deleted|~/gone"}));
  time.advance(days(6));
  put("models/base");
  index();
  EXPECT_EQ(ages(), Lines{"run_deleted|6"});
  time.advance(days(1));
  index();
  EXPECT_EQ(findings(), Lines{});
}

TEST_F(Findings, ATimeFromAClockThatWasAheadIsPutRight) {
  put("run/1");
  damage("run/1");
  time.advance(days(365));
  index();
  time.advance(days(-365));
  index();
  time.advance(days(2));
  EXPECT_EQ(ages().back(), "newest_is_bad|2");
}

}  // namespace
}  // namespace ckptdb::test
