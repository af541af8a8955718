#include <sys/stat.h>

#include "support/archive.h"
#include "util/text.h"

namespace ckptdb::test {
namespace {

class Schema : public ArchiveTest {
 protected:
  Schema() { put("run/1"); }

  void expect_refused_untouched(const std::string& why) {
    const std::string before = read_file(db);
    const Lines names = names_in(scratch.path());
    EXPECT_TRUE(contains(failure_of(), why));
    EXPECT_THROW(scan::forget(db, root), Fatal);
    EXPECT_THROW(db::open_for_reading(db), Fatal);
    EXPECT_TRUE(read_file(db) == before);
    EXPECT_EQ(names_in(scratch.path()), names);
  }

  static db::Migrations with_next(std::string_view script) {
    db::Migrations known = db::migrations();
    known.push_back(script);
    return known;
  }

  const db::Migrations next = with_next("ALTER TABLE _run ADD COLUMN color; UPDATE _run SET color = 'blue'");
};

TEST_F(Schema, OtherFilesAreRefusedUntouched) {
  write_file(db, "my thesis");
  expect_refused_untouched("not a ckptdb index");
  write_file(db, "");
  execute_in(db, "PRAGMA journal_mode = WAL; PRAGMA user_version = 1; CREATE TABLE customers (name)");
  write_file(db + "-work", "theirs too");
  expect_refused_untouched("not a ckptdb index");
}

TEST_F(Schema, ADirectoryAFifoAndAPlaceThatIsNotThereAreRefused) {
  ASSERT_EQ(::mkfifo(db.c_str(), 0600), 0);
  EXPECT_TRUE(contains(failure_of(), "not a ckptdb index"));
  EXPECT_TRUE(contains(failure_of({.index_file = root}), "not a ckptdb index"));
  EXPECT_TRUE(contains(failure_of({.index_file = scratch / "no/such.sqlite"}), "no/such.sqlite"));
}

TEST_F(Schema, AnUpdateDoesNotPlanForTheFewRowsThatTheIndexHad) {
  index();
  db::Update update(db, "");
  db::Statement plan = update.connection().prepare(
      "EXPLAIN QUERY PLAN SELECT 1 FROM _checkpoint AS c CROSS JOIN _run AS r ON r.id = c.run_id");
  ASSERT_TRUE(plan.step() && plan.step());
  EXPECT_TRUE(plan.text(3).starts_with("SEARCH r")) << plan.text(3);
  EXPECT_GT(update.connection().prepare("SELECT count(*) FROM sqlite_stat1").integer_for(), 0);
}

TEST_F(Schema, AnEmptyFileBecomesAnIndexWithItsMode) {
  write_file(db, "");
  fs::permissions(db, static_cast<fs::perms>(0640));
  index();
  EXPECT_EQ(checkpoints(), Lines{"~/run/1"});
  EXPECT_EQ(fs::status(db).permissions(), static_cast<fs::perms>(0640));
}

TEST_F(Schema, AnIndexThatIsCutShortIsLeftForItsOwnerToRestore) {
  index();
  fs::resize_file(db, fs::file_size(db) / 2);
  const std::string before = read_file(db);
  EXPECT_TRUE(contains(failure_of(), db + ": "));
  EXPECT_TRUE(read_file(db) == before);
}

TEST_F(Schema, AnUpdateMigratesAndAnEarlierReleaseThenRefuses) {
  index();
  execute_in(db, "CREATE VIEW mine AS SELECT step FROM checkpoints");
  db::Update(db, "", {}, next).publish();
  const auto migrated = db::open_for_reading(db, next);
  EXPECT_EQ(migrated->prepare("SELECT step FROM mine, _run WHERE color = 'blue'").integer_for(), 1);
  EXPECT_EQ(migrated->prepare("SELECT value FROM meta WHERE name = 'schema_version'").integer_for(), next.size());
  expect_refused_untouched("Upgrade ckptdb");
}

TEST_F(Schema, AMigrationKeepsWhatUsersWriteMeanwhile) {
  index();
  db::Update update(db, "", {}, next);
  execute_in(db, "CREATE TABLE notes (x)");
  update.publish();
  const auto migrated = db::open_for_reading(db, next);
  EXPECT_EQ(migrated->prepare("SELECT count(*) FROM _run LEFT JOIN notes WHERE color = 'blue'").integer_for(), 1);
}

TEST_F(Schema, ReadingAndAFailedMigrationLeaveTheFileAlone) {
  index();
  const std::string before = read_file(db);
  EXPECT_EQ(db::open_for_reading(db, next)->prepare("SELECT count(color) FROM _run").integer_for(), 1);
  EXPECT_THROW(db::Update(db, "", {}, with_next("DELETE FROM _run; nonsense")), Fatal);
  EXPECT_TRUE(read_file(db) == before);
  EXPECT_EQ(names_in(scratch.path()), (Lines{"archive", "index.sqlite"}));
}

TEST_F(Schema, TheBlankIndexInTheProgramIsWhatTheMigrationsMake) {
  write_file(db, db::blank_image());
  const std::string migrated = scratch / "migrated.sqlite";
  write_file(migrated, "");
  {
    db::Connection index(migrated, db::Access::read_write);
    index.execute("PRAGMA page_size = " + std::to_string(db::kPageBytes) + "; PRAGMA synchronous = OFF; BEGIN");
    db::migrate(index);
    index.execute("COMMIT");
  }
  Lines queries = rows("SELECT 'SELECT * FROM ' || name FROM sqlite_schema WHERE type = 'table'");
  ASSERT_GT(queries.size(), 20U);
  queries.insert(queries.end(), {"SELECT type, name, sql FROM sqlite_schema ORDER BY 1, 2", "PRAGMA user_version",
                                 "PRAGMA application_id", "PRAGMA page_size", "PRAGMA integrity_check"});
  for (const std::string& sql : queries) EXPECT_EQ(rows_of(db, sql), rows_of(migrated, sql)) << sql;
}

}  // namespace
}  // namespace ckptdb::test
