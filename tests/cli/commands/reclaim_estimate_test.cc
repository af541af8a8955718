#include <gmock/gmock.h>

#include <filesystem>
#include <string>
#include <vector>

#include "analysis/reclaim/reclaim.h"
#include "cli/aged_archive.h"
#include "db/connection/schema.h"
#include "util/clock.h"

namespace ckptdb::test {
namespace {

using testing::ElementsAre;

class ReclaimEstimate : public AgedArchive {
 protected:
  void SetUp() override {
    for (const char* step : {"run/1", "run/2", "run/3", "run/4"}) save(step);
  }

  [[nodiscard]] Lines estimated() const {
    const auto connection = ckptdb::db::open_for_reading(db);
    const analysis::ReclaimPlanner planner(*connection, analysis::Scope{});
    Lines paths;
    const analysis::ReclaimRequest request{{{{analysis::ReclaimRules{.keep = {.last = 1}}}}}, unix_seconds(), db};
    for (const analysis::Reclaimable& row : planner.estimate(request)) {
      paths.push_back(row.path.substr(root.size() + 1));
    }
    return paths;
  }
};

TEST_F(ReclaimEstimate, LeavesOutWhatASymlinkNeedsAsReclaimDoes) {
  std::filesystem::create_directory_symlink("2", at("run/best"));
  std::filesystem::create_symlink(largest_file("run/3"), at("weights"));
  index();
  EXPECT_THAT(estimated(), ElementsAre("run/1"));
  EXPECT_EQ(estimated(), columns({"reclaim", "--keep-last", "1"}, {"checkpoint"}));
}

TEST_F(ReclaimEstimate, LeavesOutWhatNotesAndConfigsHoldAsReclaimDoes) {
  write_file(at("run/1/NOTES.md"), "x");
  set_age("run/1", 10 * kDay);
  write_file(at("run/config.json"), R"({"teacher": "../run/2"})");
  index();
  EXPECT_THAT(estimated(), ElementsAre("run/3"));
  EXPECT_EQ(estimated(), columns({"reclaim", "--keep-last", "1"}, {"checkpoint"}));
}

TEST_F(ReclaimEstimate, NeedsNoStorage) {
  std::filesystem::create_directory_symlink("2", at("run/best"));
  index();
  std::filesystem::remove_all(root);
  EXPECT_THAT(estimated(), ElementsAre("run/1", "run/3"));
}

}  // namespace
}  // namespace ckptdb::test
