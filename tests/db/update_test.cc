#include <sys/stat.h>
#include <unistd.h>

#include <thread>

#include "support/archive.h"
#include "util/text.h"

namespace ckptdb::test {
namespace {

class Publishing : public ArchiveTest {
 protected:
  Publishing() {
    put("run/1");
    index();
    put("run/2");
  }

  // Scans, and calls `action` once while the work file is open.
  void index_while(const std::function<void()>& action) {
    hooks.after_list = [&](const std::string& directory, storage::Listing&) {
      if (directory == root) action();
    };
    index();
    hooks = {};
  }

  const std::string users_sql = R"(
    CREATE TABLE notes (run TEXT PRIMARY KEY, note); INSERT INTO notes SELECT run, 'keep' FROM runs;
    CREATE TABLE stale (id INTEGER PRIMARY KEY AUTOINCREMENT); INSERT INTO stale VALUES (7);
    CREATE VIEW noted AS SELECT step, note, id FROM checkpoints JOIN notes USING (run), stale ORDER BY step)";
  const Lines noted = {"1|keep|7", "2|keep|7"};
};

TEST_F(Publishing, LeavesOneWholeFileInRollbackMode) {
  index();
  EXPECT_EQ(names_in(scratch.path()), (Lines{"archive", "index.sqlite"}));
  EXPECT_EQ(rows("PRAGMA journal_mode"), Lines{"delete"});
  EXPECT_EQ(rows("PRAGMA integrity_check"), Lines{"ok"});
}

TEST_F(Publishing, AReaderInATransactionKeepsItsIndexAndHoldsNothingUp) {
  const auto reader = db::open_for_reading(db);
  reader->execute("BEGIN");
  db::Statement count = reader->prepare("SELECT count(*) FROM checkpoints");
  EXPECT_EQ(count.integer_for(), 1);
  index_while([&] { EXPECT_EQ(checkpoints().size(), 1U); });
  EXPECT_EQ(count.integer_for(), 1);
  EXPECT_EQ(checkpoints().size(), 2U);
}

TEST_F(Publishing, ReadersThatNeverWaitSeeNoMixAndNoLock) {
  std::atomic<bool> is_done = false;
  std::thread reader([&] {
    do {
      db::Connection impatient(db, db::Access::read_only);
      impatient.execute("PRAGMA busy_timeout = 0");
      EXPECT_EQ(impatient.prepare("SELECT sum(added) - (SELECT count(*) FROM items) FROM scans").integer_for(), 0);
    } while (!is_done);
  });
  environment.first_save_seconds = 0;
  for (int step = 3; step < 15; ++step) {
    put("run/" + std::to_string(step));
    index();
  }
  is_done = true;
  reader.join();
}

TEST_F(Publishing, ModeOwnerAndASymlinkSurvive) {
  const uid_t owner = ::geteuid() == 0 ? 4321 : ::geteuid();
  const gid_t group = ::geteuid() == 0 ? 8765 : ::getegid();
  ASSERT_EQ(::chown(db.c_str(), owner, group), 0);
  ASSERT_EQ(::chmod(db.c_str(), 0640), 0);
  fs::create_symlink("index.sqlite", scratch / "current");
  index({.index_file = scratch / "current"});
  index_while([&] {
    EXPECT_EQ(fs::status(db + "-work").permissions(), static_cast<fs::perms>(0600));
    execute_in(db, users_sql);
  });
  struct stat status{};
  ASSERT_EQ(::stat(db.c_str(), &status), 0);
  EXPECT_EQ(std::tuple(status.st_mode & 07777, status.st_uid, status.st_gid), std::tuple(0640U, owner, group));
  EXPECT_TRUE(fs::is_symlink(scratch / "current"));
  EXPECT_EQ(rows("SELECT count(*) FROM scans"), Lines{"3"});
}

TEST_F(Publishing, UsersTablesAndViewsSurviveIndexAndForget) {
  execute_in(db, users_sql);
  index();
  EXPECT_EQ(rows("SELECT * FROM noted"), noted);
  scan::forget(db, root);
  EXPECT_EQ(rows("SELECT note FROM notes"), Lines{"keep"});
}

TEST_F(Publishing, WhatUsersWriteDuringAScanSurvivesToo) {
  index_while([&] { execute_in(db, users_sql); });
  EXPECT_EQ(rows("SELECT * FROM noted"), noted);
  EXPECT_EQ(difference_from(fresh_state()), "");
  EXPECT_EQ(names_in(scratch.path()), (Lines{"archive", "index.sqlite"}));
  EXPECT_EQ(files_read_by(), Lines{});
}

TEST_F(Publishing, AUsersIndexThatNeedsTheirOwnCollationIsNoObstacle) {
  execute_in(db, users_sql + R"(; CREATE INDEX by_note ON notes (note COLLATE nocase); PRAGMA writable_schema = ON;
    UPDATE sqlite_schema SET sql = replace(sql, 'nocase', 'klingon') WHERE name = 'by_note')");
  index();
  index_while([&] { execute_in(db, "CREATE TABLE more (x)"); });
  EXPECT_EQ(checkpoints().size(), 2U);
}

TEST_F(Publishing, AnIndexThatAUserSwitchedToWalIsSwitchedBack) {
  execute_in(db, "PRAGMA journal_mode = WAL;" + users_sql);
  index();
  EXPECT_EQ(rows("SELECT * FROM noted"), noted);
  EXPECT_EQ(rows("PRAGMA journal_mode"), Lines{"delete"});
}

TEST_F(Publishing, ASecondUpdaterIsTurnedAwayUnderAnyNameOfTheIndex) {
  fs::create_symlink(db, scratch / "current");
  index_while([&] {
    EXPECT_THROW(db::Update(scratch / "current", ""), db::Busy);
    EXPECT_THROW(scan::forget(db, root), db::Busy);
  });
  EXPECT_EQ(checkpoints().size(), 2U);
}

}  // namespace
}  // namespace ckptdb::test
