#include <gmock/gmock.h>
#include <sched.h>
#include <sys/resource.h>

#include <csignal>
#include <thread>

#include "db/update/integrity.h"
#include "db/update/table_checksums.h"
#include "support/archive.h"
#include "util/text.h"

namespace ckptdb::test {
namespace {

class DamagedIndex : public ArchiveTest {
 protected:
  DamagedIndex() {
    put("run", "tiny");
    index({.options = {.labels = Lines{"{team}"}}});
  }

  static constexpr std::size_t kPageBytes = 16384;

  [[nodiscard]] std::size_t root_page_of(const std::string& table) const {
    return std::stoul(rows("SELECT rootpage FROM sqlite_schema WHERE name = '" + table + "'").front());
  }

  void zero_page(std::size_t number) const {
    write_file(db, read_file(db).replace((number - 1) * kPageBytes, kPageBytes, kPageBytes, '\0'));
  }

  void expect_refused() {
    const std::string before = read_file(db);
    EXPECT_THAT(failure_of(), testing::AllOf(testing::HasSubstr(db + ": "), testing::HasSubstr("--rebuild")));
    EXPECT_THROW(db::Update(db, ""), db::Damaged);
    EXPECT_TRUE(read_file(db) == before);
    EXPECT_EQ(names_in(scratch.path()), (Lines{"archive", "index.sqlite"}));
  }
};

TEST_F(DamagedIndex, AnyZeroedPageIsNoticed) {
  const std::string sound = read_file(db);
  ASSERT_EQ(rows("PRAGMA freelist_count"), Lines{"0"});
  for (std::size_t page = 2; page <= sound.size() / kPageBytes; ++page) {
    zero_page(page);
    EXPECT_FALSE(db::is_intact(db)) << page;
    write_file(db, sound);
  }
  EXPECT_TRUE(db::is_intact(db));
}

TEST_F(DamagedIndex, OneChangedByteThatSqliteCannotSeeIsNoticed) {
  std::string bytes = read_file(db);
  bytes[root_page_of("_stored") * kPageBytes - 1] ^= 1;
  write_file(db, bytes);
  ASSERT_EQ(rows("PRAGMA integrity_check"), Lines{"ok"});
  expect_refused();
}

TEST_F(DamagedIndex, TheChecksumOfALargeIndexIsTheSameOnOneCoreAndCoversAllOfIt) {
  execute_in(db, "CREATE TABLE big AS SELECT zeroblob(5000000)");
  index();
  std::jthread([&] {
    cpu_set_t one_core{};
    CPU_SET(::sched_getcpu(), &one_core);
    ASSERT_EQ(::sched_setaffinity(0, sizeof one_core, &one_core), 0);
    EXPECT_TRUE(db::is_intact(db));
  }).join();
  const std::string sound = read_file(db);
  for (const std::size_t at : {sound.size() / 3, 2 * sound.size() / 3, sound.size() - 1}) {
    std::string bytes = sound;
    bytes[at] ^= 1;
    write_file(db, bytes);
    EXPECT_FALSE(db::is_intact(db)) << at;
  }
}

TEST_F(DamagedIndex, BrokenStructureIsNoticedAfterAUserHasWritten) {
  execute_in(db, "CREATE TABLE notes (x)");
  zero_page(root_page_of("_tree_leaf"));
  expect_refused();
}

TEST_F(DamagedIndex, AChangedValueIsNoticedAfterAUserHasWritten) {
  const std::string published = read_file(db);
  for (const char* sql : {"CREATE TABLE notes (x)", R"(CREATE TABLE "_notes" AS SELECT 1)", "VACUUM"}) {
    write_file(db, published);
    execute_in(db, sql);
    const std::string sound = read_file(db);
    for (const char* tree : {"_stored", "_checkpoint", "_item_by_path"}) {
      write_file(db, sound);
      std::string bytes = sound;
      bytes[root_page_of(tree) * kPageBytes - 1] ^= 1;
      write_file(db, bytes);
      ASSERT_EQ(rows("PRAGMA quick_check"), Lines{"ok"});
      expect_refused();
    }
  }
}

TEST_F(DamagedIndex, OnlyTablesThatMayHaveChangedGetANewChecksum) {
  {
    db::Connection index(db, db::Access::read_write);
    index.execute("UPDATE _table_checksum SET digest = 0");
    index.watch_tables();
    index.execute("DELETE FROM _stored");
    db::store_table_checksums(index);
  }
  EXPECT_EQ(rows("SELECT name FROM _table_checksum WHERE digest != 0"), Lines{"_stored"});
}

TEST_F(DamagedIndex, EveryTableHasATrueChecksumAfterEachUpdate) {
  const auto expect_all_sound = [&, count = rows("SELECT name FROM _table_checksum").size()] {
    db::Connection index(db, db::Access::read_only);
    const db::TableVerdicts verdicts = db::check_tables(index);
    EXPECT_THAT(verdicts.changed, testing::IsEmpty());
    EXPECT_EQ(verdicts.sound.size(), count);
  };
  index();
  expect_all_sound();
  put("run/7");
  fs::remove_all(at("run/1"));
  index();
  expect_all_sound();
  execute_in(db, "DELETE FROM _table_checksum");
  index();
  expect_all_sound();
  scan::forget(db, root);
  expect_all_sound();
}

TEST_F(DamagedIndex, AChangedValueIsNoticedInATableThatTheLastUpdateDidNotWrite) {
  index();
  execute_in(db, "CREATE TABLE notes (x)");
  std::string bytes = read_file(db);
  bytes[root_page_of("_stored") * kPageBytes - 1] ^= 1;
  write_file(db, bytes);
  expect_refused();
}

TEST_F(DamagedIndex, LongRowsAndLargeTablesAreCoveredToo) {
  write_file(at("run/config.json"), '"' + std::string(100'000, ' ') + "the end" + '"');
  execute_in(db, R"(WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 3000)
    INSERT INTO _run_history SELECT printf('/%0*d!', i, i), 1, 1, 1, 0 FROM n)");
  index();
  execute_in(db, "PRAGMA page_size = 4096; VACUUM");
  ASSERT_TRUE(db::is_intact(db));
  const std::string sound = read_file(db);
  for (const char* text : {"the end", "002999!"}) {
    std::string bytes = sound;
    bytes.at(bytes.find(text)) ^= 1;
    write_file(db, bytes);
    EXPECT_FALSE(db::is_intact(db)) << text;
  }
}

TEST_F(DamagedIndex, ARebuildThatRunsOutOfRoomLeavesNoTraceAndNoneReplacesAnEarlierCopy) {
  write_file(db + "-damaged", "from an earlier rebuild");
  const std::string before = read_file(db);
  const Lines names = names_in(scratch.path());
  rlimit usual{};
  ::getrlimit(RLIMIT_FSIZE, &usual);
  const auto handler = std::signal(SIGXFSZ, SIG_IGN);
  for (const rlim_t room : {kPageBytes, before.size() / 2, before.size() - kPageBytes}) {
    const rlimit limit{room, usual.rlim_max};
    ::setrlimit(RLIMIT_FSIZE, &limit);
    const std::string failure = failure_of({.update = {.rebuild = true}});
    ::setrlimit(RLIMIT_FSIZE, &usual);
    EXPECT_NE(failure, "");
    EXPECT_EQ(names_in(scratch.path()), names);
    EXPECT_TRUE(read_file(db) == before);
  }
  std::signal(SIGXFSZ, handler);
  index({.update = {.rebuild = true}});
  EXPECT_EQ(read_file(db + "-damaged"), "from an earlier rebuild");
  EXPECT_TRUE(read_file(db + "-damaged-2") == before);
}

TEST_F(DamagedIndex, WhatUsersDoIsNoDamage) {
  execute_in(db, "CREATE TABLE big AS SELECT randomblob(500000); DROP TABLE big");
  for (const char* sql :
       {"PRAGMA cache_size = 1; BEGIN; CREATE TABLE big AS SELECT randomblob(400000); ROLLBACK", "VACUUM", "ANALYZE",
        "CREATE TABLE notes (x)", "INSERT INTO notes VALUES (1)", R"(CREATE TABLE "_mine" (x UNIQUE))",
        R"(INSERT INTO "_mine" VALUES (1))", R"(CREATE INDEX mine ON "_item" (name))"}) {
    index();
    execute_in(db, sql);
    EXPECT_TRUE(db::is_intact(db)) << sql;
  }
}

TEST_F(DamagedIndex, ARebuildKeepsHistoryOptionsAndWhatUsersAdded) {
  fs::remove_all(at("run/1"));
  put("../other/1");
  index({.roots = {root, at("../other")}});
  const Lines state = present_state(db);
  execute_in(db, R"(UPDATE _checkpoint SET first_seen_at = 1000;
    CREATE TABLE "my ""notes""" (run TEXT PRIMARY KEY, note) WITHOUT ROWID;
    INSERT INTO "my ""notes""" SELECT run, x'6b656570' FROM runs;
    CREATE VIRTUAL TABLE search USING fts5(words); INSERT INTO search VALUES ('warm start');
    CREATE VIEW noted AS SELECT step, typeof(note) FROM checkpoints JOIN "my ""notes""" USING (run) ORDER BY step)");
  zero_page(root_page_of("_tree_leaf"));
  const std::string damaged = read_file(db);

  const scan::Outcome outcome = index({.update = {.rebuild = true}});
  EXPECT_THAT(outcome.notes, testing::ElementsAre(testing::HasSubstr(db + "-damaged")));
  EXPECT_TRUE(read_file(db + "-damaged") == damaged);
  EXPECT_EQ(difference_from(state), "");
  EXPECT_EQ(removals(), Lines{"~/run/1|vanished"});
  EXPECT_EQ(rows("SELECT count(*) FROM scans"), Lines{"5"});
  EXPECT_EQ(rows("SELECT DISTINCT first_seen_at FROM checkpoints"), Lines{"1000"});
  EXPECT_EQ(rows("SELECT * FROM noted"), (Lines{"1|blob", "2|blob"}));
  EXPECT_EQ(rows("SELECT * FROM search('warm')"), Lines{"warm start"});
  EXPECT_EQ(files_read_by(), Lines{});
}

TEST_F(DamagedIndex, ARebuildSavesTheRowsOnBothSidesOfABadPageAndSaysSo) {
  execute_in(db, R"(CREATE TABLE notes AS WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 100)
    SELECT i, zeroblob(1500) FROM n)");
  zero_page(fs::file_size(db) / kPageBytes - 4);
  EXPECT_THAT(index({.update = {.rebuild = true}}).notes, testing::Contains(testing::HasSubstr("table notes")));
  EXPECT_EQ(rows("SELECT min(i), max(i), count(*) FROM notes"), Lines{"1|100|90"});
}

TEST_F(DamagedIndex, OneThatIsCutShortCanBeRebuilt) {
  const Lines state = present_state(db);
  fs::resize_file(db, fs::file_size(db) - kPageBytes);
  expect_refused();
  index({.options = {.labels = Lines{"{team}"}}, .update = {.rebuild = true}});
  EXPECT_EQ(difference_from(state), "");
}

}  // namespace
}  // namespace ckptdb::test
