#include "db/connection/sqlite.h"
#include "scan/scan.h"
#include "storage/bucket/either_bucket.h"
#include "support/event_writer.h"
#include "support/files.h"
#include "support/fixtures.h"
#include "support/views.h"
#include "support/watched_source.h"

namespace ckptdb::test {
namespace {

class ExperimentsInBucket : public EitherBucket {
 protected:
  ExperimentsInBucket() { bucket->put_tree("sweep/trial", fixture("sweep/trial_6")); }

  scan::Outcome index(const std::string& root) { return scan::update_index({.index_file = file, .roots = {root}}); }

  TempDir work;
  std::string file = work / "index.sqlite";
};

TEST_P(ExperimentsInBucket, GiveTheSameRowsAsOnDiskAndNoGetToRescan) {
  index(fixture("sweep/trial_6"));
  EXPECT_LE(index(at("sweep")).requests->lists, 4);
  for (const std::string view : {"settings", "curve_points", "metrics JOIN checkpoints USING (checkpoint_id, step)"}) {
    EXPECT_EQ(rows_of(file, "SELECT DISTINCT count(*) FROM " + view + " GROUP BY name, value" +
                                (view == "settings" ? "" : ", step")),
              Lines{"2"})
        << view;
  }
  EXPECT_EQ(index(at("sweep")).requests->gets, 0);
}

TEST_P(ExperimentsInBucket, ReadTheDatabaseOfMlflowInAFewRequests) {
  write_file(work / "mlflow.db", "");
  db::Connection(work / "mlflow.db", db::Access::read_write).execute(R"(
    CREATE TABLE runs AS SELECT 'a1' AS run_uuid, 'trial' AS name, 'FAILED' AS status, 0 AS start_time, 0 AS end_time, 'active' AS lifecycle_stage;
    CREATE TABLE params AS SELECT 'depth' AS key, '3' AS value, 'a1' AS run_uuid;
    CREATE TABLE metrics AS WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n LIMIT 20000)
      SELECT 'x' AS key, i AS step, i AS value, 0 AS is_nan, 0 AS timestamp, 'a1' AS run_uuid FROM n;
    CREATE INDEX by_run ON metrics (run_uuid))");
  const std::int64_t without = index(at("sweep")).requests->gets;
  fs::remove(file);
  bucket->put("sweep/mlflow.db", read_file(work / "mlflow.db"));
  EXPECT_EQ(index(at("sweep")).requests->gets, without + 1);
  EXPECT_EQ(rows_of(file, "SELECT point_count FROM curves WHERE name = 'x'"), Lines{"20000"});
}

TEST_P(ExperimentsInBucket, FollowALogThatIsReplacedByALongerOneAfterTheListing) {
  const std::string key = "sweep/trial/events.out.tfevents.1.host";
  bucket->put(key, events::rising("x", 1, 5));
  const StorageHooks hooks{.after_list = [&](const std::string& directory, storage::Listing&) {
    if (directory == at("sweep/trial/checkpoints")) bucket->put(key, events::rising("x", 1, 9));
  }};
  const scan::Environment environment{
      .open_storage = [&](const std::string&, const auto& options) { return watched(bucket->open(options), hooks); }};
  EXPECT_TRUE(scan::update_index({.index_file = file, .roots = {at("sweep")}}, environment).saw_everything);
  EXPECT_EQ(rows_of(file,
                    "SELECT point_count FROM curves WHERE name = 'x' UNION ALL SELECT code FROM problems WHERE "
                    "checkpoint IS NULL"),
            Lines{"5"});
  index(at("sweep"));
  EXPECT_EQ(rows_of(file, "SELECT point_count FROM curves WHERE name = 'x'"), Lines{"9"});
}

CKPTDB_ON_EITHER_BUCKET(ExperimentsInBucket);

}  // namespace
}  // namespace ckptdb::test
