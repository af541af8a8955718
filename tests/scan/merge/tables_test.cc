// These tests take their list of tables from the schema, so they fail when a new table is not merged or not deleted.
#include "scan/merge/cluster.h"
#include "util/text.h"

namespace ckptdb::test {
namespace {

class EveryTable : public ClusterTest {
 protected:
  // Storage that puts rows into every table. A new table needs something here that fills it.
  EveryTable() {
    put_archive();
    put("team_0/flax/checkpoint_2", "flax-msgpack/checkpoint_2");
    put("team_1/custom/model", "custom-metadata/model");
    copy_tree(fixture("imports/namespace"), at("team_1/pickled"));
    damage("team_0/run_0/1");
    link("team_0/run_0/latest", at("team_0/run_0/2"));
    write_file(at("team_0/run_0/config.json"), R"({"lr": 0.1})");
    write_file(at("team_0/run_0/hparams.yaml"), "width: 4\ninit: ../run_0/2");
    write_file(at("team_0/run_0/best.txt"), "2");
    write_file(at("team_0/run_0/2/parent.json"), R"({"parent": "../1"})");
    write_file(at("team_0/run_0/metrics.csv"), "step,lr\n1,0.5\n2,0.25\n");
    write_file(at("team_1/run_1/broken.json"), "{");
    write_file(at("team_1/run_1/checkpoint_9"), "This only has the name of a checkpoint.");
  }

  // All but the tables that describe the file itself or an earlier scan, and those that only a scrub fills.
  [[nodiscard]] Lines tables() const {
    return rows_of(db, R"(SELECT name FROM sqlite_schema WHERE type = 'table' AND name GLOB '_*'
        AND name NOT GLOB '_shard*' AND name NOT GLOB '_value*' AND name NOT IN ('_meta', '_state', '_removed', '_checksum', '_finding',
          '_former_item', '_table_checksum', '_stale_place'))");
  }

  // Leaves out ids, the times of scans and the disk's free space, which may differ between two indexes.
  static Lines content_of(const std::string& index_file, const std::string& table) {
    const std::string columns = joined(rows_of(index_file, "SELECT name FROM pragma_table_info('" + table + R"(')
        WHERE name NOT GLOB '*_id' AND name NOT GLOB 'started_*'
          AND name NOT IN ('id', 'holder', 'seconds', 'scanned_at', 'succeeded_at', 'first_seen_at')
          AND name NOT IN ('capacity_bytes', 'free_bytes', 'days_until_full', 'active_until')
          AND (name != 'log' OR ')" + table + R"(' != '_metric'))"),
                                       ", ");
    if (columns.empty()) return rows_of(index_file, "SELECT 1 FROM " + table);
    return rows_of(index_file, "SELECT " + columns + " FROM " + table + " ORDER BY " + columns);
  }

  void expect_same_tables_as_one_scan(const scan::Request& request) {
    expect_night_like_one_machines(request);
    for (const std::string& table : tables()) {
      EXPECT_THAT(content_of(twin, table), testing::Not(testing::IsEmpty())) << "nothing here fills " << table;
      EXPECT_EQ(content_of(db, table), content_of(twin, table)) << "is " << table << " in db/writers/owned_tables.cc?";
    }
  }

  const scan::OptionChanges labelled{.labels = Lines{"{team}"}};
};

TEST_F(EveryTable, IsCarriedByAMerge) {
  expect_same_tables_as_one_scan({.options = labelled});
  expect_same_tables_as_one_scan({.options = labelled, .full = true});
}

TEST_F(EveryTable, IsEmptyOnceTheRootIsForgotten) {
  index({.options = labelled});
  scan::forget(db, root);
  for (const std::string& table : tables()) {
    EXPECT_EQ(content_of(db, table), Lines{}) << "does its owner's trigger delete from " << table << "?";
  }
}

}  // namespace
}  // namespace ckptdb::test
