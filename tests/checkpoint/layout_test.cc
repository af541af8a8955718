#include "scan/scan.h"
#include "support/reading.h"
#include "support/views.h"

namespace ckptdb::test {
namespace {

// Makes the files, indexes them, and returns "CHECKPOINT STATUS: ITEM,ITEM" for each checkpoint.
Lines checkpoints_among(const Lines& files) {
  const TempDir scratch;
  for (const std::string& file : files) {
    const bool is_metadata = fs::path(file).filename() == "_METADATA";
    write_file(scratch / ("root/" + file), is_metadata ? R"({"tree_metadata": {}})" : "{}");
  }
  scan::update_index({scratch / "db", {scratch / "root"}});
  EXPECT_THAT(
      rows_of(
          scratch / "db",
          "SELECT coalesce(sum(file_count), 0) + (SELECT coalesce(sum(file_count), 0) FROM folders) FROM checkpoints"),
      ElementsAre(std::to_string(files.size())));
  return rows_of(scratch / "db", R"(
    SELECT substr(checkpoint, length(root) + 2) || iif(status = 'incomplete', ' incomplete', '') || ':' ||
           coalesce((SELECT group_concat(name) FROM items i WHERE i.checkpoint_id = c.checkpoint_id), '')
    FROM checkpoints c ORDER BY checkpoint)");
}

TEST(Layout, AMarkerDrawsItemsAtAnyDepth) {
  EXPECT_THAT(checkpoints_among({"a/_CHECKPOINT_METADATA", "a/x/_METADATA", "a/n/orbax.checkpoint", "a/n/y/_METADATA",
                                 "a/rng/key/_METADATA", "a/assets/notes"}),
              ElementsAre("a:n/y,rng/key,x"));
}

TEST(Layout, AnItemWithItsOwnMarkerStandsAlone) {
  EXPECT_THAT(checkpoints_among({"a/_CHECKPOINT_METADATA", "a/x/_METADATA", "a/x/_CHECKPOINT_METADATA"}),
              ElementsAre("a:", "a/x:x"));
}

TEST(Layout, AStepGroupsItemsThatHaveNone) {
  EXPECT_THAT(checkpoints_among({"step_9/params/_METADATA", "step_9/params/_CHECKPOINT_METADATA",
                                 "step_9/opt/_METADATA", "step_9/opt/_CHECKPOINT_METADATA", "step_9/extra/_METADATA"}),
              ElementsAre("step_9:extra,opt,params"));
  EXPECT_THAT(checkpoints_among({"exp_1/best/_METADATA", "exp_1/best/_CHECKPOINT_METADATA"}),
              ElementsAre("exp_1/best:best"));
  EXPECT_THAT(checkpoints_among({"exp_1/best/_METADATA", "exp_1/100/state/_METADATA"}),
              ElementsAre("exp_1/100:state", "exp_1/best:best"));
  EXPECT_THAT(checkpoints_among({"run-12/params/_METADATA"}), ElementsAre("run-12/params:params"));
}

TEST(Layout, CheckpointsInsideACheckpointKeepTheirOwnFiles) {
  EXPECT_THAT(checkpoints_among({"5/_CHECKPOINT_METADATA", "5/state/_METADATA", "5/eval/7/_CHECKPOINT_METADATA",
                                 "5/eval/7/state/_METADATA", "5/eval/log"}),
              ElementsAre("5:state", "5/eval/7:state"));
}

TEST(Layout, UnfinishedSaves) {
  EXPECT_THAT(checkpoints_among({"1.orbax-checkpoint-tmp-9/junk", "2/state.orbax-checkpoint-tmp/_METADATA",
                                 "3.partial_save/s.pending_12_ab/_CHECKPOINT_METADATA",
                                 "3.partial_save/s.pending_12_ab/state/_METADATA", "4/state/_METADATA"}),
              ElementsAre("1.orbax-checkpoint-tmp-9 incomplete:", "2 incomplete:state.orbax-checkpoint-tmp",
                          "3.partial_save incomplete:s.pending_12_ab/state", "4:state"));
}

TEST(Layout, LookalikesAreNotCheckpoints) {
  EXPECT_THAT(checkpoints_among({"run/metadata/_CHECKPOINT_METADATA", "tf/checkpoint", "logs/checkpoint_5",
                                 "data/.zgroup", "data/temperature/.zarray", "more/x.zarr/.zarray"}),
              IsEmpty());
}

}  // namespace
}  // namespace ckptdb::test
