#include <sys/ptrace.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <fstream>
#include <set>

#include "cli/index_fixture.h"

namespace ckptdb::test {
namespace {

class Interruption : public IndexProgram {
 protected:
  Interruption() {
    put("gone/1");
    index();
    execute_in(db, "CREATE TABLE notes AS SELECT 'keep'");
    old_file = read_file(db);
    fs::remove_all(at("gone"));
    put("new", "manager-metrics");
    new_state = fresh_state();
  }

  void expect_healed_by_next_scan() {
    index();
    EXPECT_EQ(difference_from(new_state), "");
    EXPECT_EQ(rows("SELECT sum(added), sum(removed), (SELECT * FROM notes) FROM scans"), Lines{"5|1|keep"});
    EXPECT_EQ(rows("PRAGMA integrity_check"), Lines{"ok"});
    EXPECT_EQ(names_in(scratch.path()), (Lines{"archive", "index.sqlite"}));
    write_file(db, old_file);
  }

  // A scan that has taken the lock and waits for `blocker`, a user's transaction, to end.
  std::unique_ptr<Program> start_stuck_scan() {
    blocker.emplace(db, db::Access::read_write).execute("BEGIN EXCLUSIVE");
    auto scan = std::make_unique<Program>(index_words());
    while (!fs::exists(db + "-lock")) ::usleep(1000);
    return scan;
  }

  // Kills a scan just before the Nth system call that changes a file, counting only some of each run of writes. False
  // if it gave up its lock first.
  bool kill_before_change(int nth) {
    const Program scan(index_words({"--quiet"}), [] { ::ptrace(PTRACE_TRACEME, 0, nullptr, nullptr); });
    const std::set<std::uint64_t> changes = {SYS_flock, SYS_ftruncate, SYS_fchown,          SYS_fchmod,
                                             SYS_fsync, SYS_fdatasync, SYS_copy_file_range, SYS_sendfile};
    int status = 0;
    ::waitpid(scan.id(), &status, 0);
    ::ptrace(PTRACE_SETOPTIONS, scan.id(), nullptr, PTRACE_O_TRACESYSGOOD);
    int counted = 0;
    bool is_in_call = false;
    for (int writes = 0; counted < nth && WIFSTOPPED(status);) {
      ::ptrace(PTRACE_SYSCALL, scan.id(), nullptr, nullptr);
      ::waitpid(scan.id(), &status, 0);
      // A process stops as it enters a call, and again as it leaves. Linux 4.18 does not say which stop is which.
      if (!WIFSTOPPED(status) || WSTOPSIG(status) != (SIGTRAP | 0x80)) continue;
      is_in_call = !is_in_call;
      if (!is_in_call) continue;
      std::uint64_t call = 0;
      std::ifstream("/proc/" + std::to_string(scan.id()) + "/syscall") >> call;
      // LeakSanitizer, which runs last, cannot work in a traced process.
      if (!fs::exists(db + "-lock") && counted > 0) return false;
      if (changes.contains(call) || (call == SYS_pwrite64 && ++writes % 4 == 0)) ++counted;
    }
    return counted == nth;
  }

  std::string old_file;
  Lines new_state;
  std::optional<db::Connection> blocker;
};

TEST_F(Interruption, SigkillAtAnyPointLeavesTheOldIndexOrTheNew) {
  int old_ones = 0;
  int new_ones = 0;
  for (int nth = 1; kill_before_change(nth); ++nth) {
    SCOPED_TRACE(nth);
    if (read_file(db) == old_file) {
      ++old_ones;
    } else {
      ++new_ones;
      EXPECT_EQ(difference_from(new_state), "");
    }
    expect_healed_by_next_scan();
  }
  EXPECT_GT(old_ones, 10);
  EXPECT_GT(new_ones, 0);
}

TEST_F(Interruption, AFullDiskAtAnyPointLeavesTheOldIndex) {
  // A limit on file size fails writes as a full disk does, and needs no privileges.
  put("big", "many-chunks");
  write_file(at("new/config.json"), '"' + std::string(200'000, 'x') + '"');
  int failures = 0;
  for (rlim_t room = 4096;; room += 100'000) {
    const Finished run = run_index({"--quiet"}, [&] {
      const rlimit limit{room, room};
      ::setrlimit(RLIMIT_FSIZE, &limit);
    });
    if (run.exit_code == 0) break;
    ++failures;
    ASSERT_EQ(run.exit_code, 2);
    EXPECT_TRUE(contains(run.err, db) && contains(run.err, "too large")) << run.err;
    EXPECT_TRUE(read_file(db) == old_file);
  }
  EXPECT_GT(failures, 5);
  EXPECT_EQ(difference_from(fresh_state()), "");
}

TEST_F(Interruption, ASecondUpdaterExits75AndNamesTheFirst) {
  const auto first = start_stuck_scan();
  const Finished second = run_index();
  EXPECT_EQ(second.exit_code, 75);
  EXPECT_TRUE(contains(second.err, "process " + std::to_string(first->id()))) << second.err;
  blocker.reset();
  EXPECT_EQ(first->wait().exit_code, 0);
  EXPECT_EQ(difference_from(new_state), "");
}

TEST_F(Interruption, UpdatersThatWaitAllGetTheirTurn) {
  std::vector<std::unique_ptr<Program>> scans;
  scans.push_back(start_stuck_scan());
  while (scans.size() < 4) scans.push_back(std::make_unique<Program>(index_words({"--wait", "5m"})));
  blocker.reset();
  for (const auto& scan : scans) EXPECT_EQ(scan->wait().exit_code, 0);
  EXPECT_EQ(rows("SELECT count(*) FROM scans"), Lines{"5"});
}

TEST_F(Interruption, SigintAndSigtermStopAScanAndLeaveTheOldIndex) {
  for (const int signal : {SIGINT, SIGTERM}) {
    const auto scan = start_stuck_scan();
    ::kill(scan->id(), signal);
    blocker.reset();
    EXPECT_EQ(scan->wait().exit_code, 128 + signal);
    EXPECT_TRUE(read_file(db) == old_file);
    expect_healed_by_next_scan();
  }
}

TEST_F(Interruption, SigtermDoesNotWaitForACallThatHangs) {
  const auto scan = start_stuck_scan();
  ::kill(scan->id(), SIGTERM);
  const Finished run = scan->wait();
  EXPECT_EQ(run.exit_code, 128 + SIGTERM);
  EXPECT_FALSE(contains(run.err, "locked"));
  blocker.reset();
  expect_healed_by_next_scan();
}

}  // namespace
}  // namespace ckptdb::test
