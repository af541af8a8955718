#include <sys/wait.h>
#include <unistd.h>

#include <csignal>

#include "support/archive.h"
#include "support/thread_executor.h"

namespace ckptdb::test {
namespace {

// `early` has been read and saved, and `late` has not, when a scan is killed.
class Resuming : public ArchiveTest {
 protected:
  Resuming() {
    put("early/1");
    put("gone/1");
    index();
    fs::remove_all(at("gone"));
    put("early/2");
    put("late/1");
  }

  void kill_a_scan(scan::Request request = {}) {
    const std::string before = fs::exists(db) ? read_file(db) : "";
    const pid_t child = ::fork();
    if (child == 0) {
      ThreadExecutor executor;
      int rounds = 0;
      environment.executor = &executor;
      environment.first_save_seconds = 0;
      hooks.before = [&](Call, const std::string& location) {
        if (location == at("late")) ::pause();
        return Result<>();
      };
      // The second round is sure to have written them, and it saves before the third.
      environment.on_progress = [&](const scan::Progress& progress) {
        if (progress.checkpoints == 2 && ++rounds == 3) std::ignore = std::raise(SIGKILL);
      };
      request.jobs = 2;
      failure_of(request);
      ::_exit(0);
    }
    int status = 0;
    ::waitpid(child, &status, 0);
    ASSERT_TRUE(WIFSIGNALED(status));
    EXPECT_TRUE((fs::exists(db) ? read_file(db) : "") == before);
  }

  bool reads_early_again(const scan::Request& request = {}) {
    return files_read_by(request).at(0).starts_with("early");
  }
};

TEST_F(Resuming, ReadsOnlyWhatIsLeftAndCountsAllOfIt) {
  kill_a_scan();
  kill_a_scan();
  EXPECT_FALSE(reads_early_again());
  EXPECT_EQ(last_scan(), "ok|2|0|1|1");
  EXPECT_EQ(difference_from(fresh_state()), "");
  EXPECT_EQ(names_in(scratch.path()), (Lines{"archive", "index.sqlite"}));
}

TEST_F(Resuming, AFirstScanAndAFullOneResumeToo) {
  fs::remove(db);
  kill_a_scan();
  EXPECT_FALSE(reads_early_again());
  kill_a_scan({.full = true});
  EXPECT_FALSE(reads_early_again({.full = true}));
  EXPECT_EQ(last_scan(), "ok|0|0|3|0");
}

TEST_F(Resuming, WhatCameAndWentBetweenTwoIndexesLeavesNoHistory) {
  kill_a_scan();
  fs::remove_all(at("early/2"));
  EXPECT_TRUE(index().resumed);
  EXPECT_EQ(removals(), Lines{"~/gone/1|vanished"});
  EXPECT_EQ(difference_from(fresh_state()), "");
}

TEST_F(Resuming, WhatUsersWroteSinceIsKept) {
  kill_a_scan();
  execute_in(db, "CREATE TABLE notes AS SELECT 'keep'");
  EXPECT_TRUE(index().resumed);
  EXPECT_EQ(rows("SELECT * FROM notes"), Lines{"keep"});
}

TEST_F(Resuming, AnotherCommandDoesNotInheritTheKilledOnesOptions) {
  const scan::OptionChanges labelled{.labels = Lines{"{team}"}};
  index({.options = labelled});
  kill_a_scan({.options = {.labels = Lines{""}}, .full = true});
  EXPECT_FALSE(index().resumed);
  EXPECT_EQ(difference_from(fresh_state({.options = labelled})), "");
}

TEST_F(Resuming, WorkFromAnotherIndexIsThrownAway) {
  kill_a_scan();
  index({.index_file = scratch / "other", .roots = {at("late")}});
  fs::rename(scratch / "other", db);
  EXPECT_FALSE(index().resumed);
  EXPECT_EQ(removals(), Lines{});
}

TEST_F(Resuming, AWorkFileThatIsCutShortIsThrownAway) {
  kill_a_scan();
  fs::resize_file(db + "-work", fs::file_size(db + "-work") / 2);
  EXPECT_FALSE(index().resumed);
  EXPECT_EQ(difference_from(fresh_state()), "");
}

TEST_F(Resuming, AMistypedForgetCostsNoProgress) {
  kill_a_scan();
  EXPECT_THROW(scan::forget(db, at("typo")), Fatal);
  EXPECT_TRUE(index().resumed);
}

}  // namespace
}  // namespace ckptdb::test
