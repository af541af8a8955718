#include "frameworks/layouts_fixture.h"

namespace ckptdb::test {
namespace {

using JaxTrainers = LayoutsTest;

TEST_F(JaxTrainers, EachStepIsOneCheckpointWithItsWholeTree) {
  for (const char* name : {"axlearn", "big_vision", "easydel", "levanter", "levanter-ocdbt", "t5x"}) add(name, name);
  EXPECT_THAT(scanned("framework, step, step_is_certain, series, status, param_count, tensor_count"),
              ElementsAre("~/axlearn/step_00000100|axlearn|100|1|step|complete|30|14",
                          "~/big_vision/checkpoint.bv-000000100|big_vision|100|1|checkpoint.bv|complete|30|14",
                          "~/easydel/run-100|easydel|100|1|run|complete|30|13",
                          "~/levanter-ocdbt/step-100|levanter|100|1|step|complete|30|15",
                          "~/levanter/step-100|levanter|100|1|step|complete|30|15",
                          "~/t5x/checkpoint_100|t5x|100|1|checkpoint|complete|30|6"));
  EXPECT_THAT(problems(), IsEmpty());
  EXPECT_THAT(keys_of_weights(), testing::IsSupersetOf({R"(["model","layers","0","ln_1","scale"])",
                                                        R"(["params","layers","0","ln_1","scale"])"}));
}

TEST_F(JaxTrainers, AStepWithoutItsCommitMarkerIsIncomplete) {
  for (const char* name : {"axlearn", "big_vision", "easydel", "levanter", "levanter-ocdbt"}) add(name, name);
  for (const char* marker :
       {"axlearn/step_00000100/index", "big_vision/checkpoint.bv-LAST", "easydel/run-100/metadata.json",
        "levanter/step-100/metadata.json", "levanter-ocdbt/step-100/metadata.json"}) {
    fs::remove(at(marker));
  }
  add("t5x/checkpoint_100.tmp-1767607200", "t5x/checkpoint_100");
  index();
  EXPECT_THAT(rows("SELECT step, status, count(*) FROM checkpoints GROUP BY 1, 2"), ElementsAre("100|incomplete|6"));
}

TEST_F(JaxTrainers, AnArrayThatIsLostIsDamage) {
  for (const char* name : {"axlearn", "big_vision", "levanter", "levanter-ocdbt"}) add(name, name);
  fs::remove_all(at("axlearn/step_00000100/gda/model/head"));
  fs::remove(at("big_vision/checkpoint.bv-000000100/params~head~kernel/.zarray"));
  fs::remove(at("levanter/step-100/model/head/kernel/.zarray"));
  write_file(at("levanter-ocdbt/step-100/manifest.json"), R"({"arrays": [{"path": "step"}, {"path": "model/lost"}]})");
  index();
  EXPECT_THAT(rows("SELECT status, count(*) FROM checkpoints GROUP BY 1"), ElementsAre("damaged|4"));
  EXPECT_THAT(problems(), ElementsAre("~/axlearn/step_00000100/index|missing_data",
                                      "~/big_vision/checkpoint.bv-000000100/params~head~kernel|missing_data",
                                      "~/levanter-ocdbt/step-100/manifest.json|missing_data",
                                      "~/levanter/step-100/model/head/kernel|missing_data"));
}

TEST_F(JaxTrainers, ACommitMarkerThatIsCutShortIsDamage) {
  for (const char* name : {"axlearn", "easydel", "levanter"}) add(name, name);
  for (const char* marker :
       {"axlearn/step_00000100/index", "easydel/run-100/metadata.json", "levanter/step-100/metadata.json"}) {
    fs::resize_file(at(marker), 5);
  }
  index();
  EXPECT_THAT(rows("SELECT status, count(*) FROM checkpoints GROUP BY 1"), ElementsAre("damaged|3"));
}

TEST_F(JaxTrainers, ARenamedStepIsReadButNotCertain) {
  add("a/step-200", "levanter/step-100");
  add("a/final", "levanter/step-100");
  add("b/step_00000200", "axlearn/step_00000100");
  add("c/run-200", "easydel/run-100");
  EXPECT_THAT(scanned("step, step_is_certain, param_count"),
              ElementsAre("~/a/final|NULL|0|30", "~/a/step-200|200|0|30", "~/b/step_00000200|200|0|30",
                          "~/c/run-200|200|0|30"));
}

TEST_F(JaxTrainers, BigVisionCommitsAStepByNamingItBesideIt) {
  add("run", "big_vision");
  add("run/checkpoint.bv-000000150-tmp", "big_vision/checkpoint.bv-000000100");
  EXPECT_THAT(scanned("status"),
              ElementsAre("~/run/checkpoint.bv-000000100|complete", "~/run/checkpoint.bv-000000150-tmp|incomplete"));
  write_file(at("run/checkpoint.bv-LAST"), "000000150-tmp\n");
  EXPECT_THAT(scanned("status, is_latest"),
              ElementsAre("~/run/checkpoint.bv-000000100|complete|0", "~/run/checkpoint.bv-000000150-tmp|complete|1"));
}

TEST_F(JaxTrainers, ABigVisionStepThatWasCopiedAloneGetsAWarning) {
  add("copy/checkpoint.bv-000000100", "big_vision/checkpoint.bv-000000100");
  EXPECT_THAT(scanned("status"), ElementsAre("~/copy/checkpoint.bv-000000100|complete"));
  EXPECT_THAT(problems(), ElementsAre("~/copy/checkpoint.bv-000000100|no_commit_file"));
}

TEST_F(JaxTrainers, EasyDelsItemsMayBeBareTrees) {
  add("run-100", "easydel/run-100");
  fs::remove_all(at("run-100/model"));
  add("run-100/model", "levanter/step-100/model");
  EXPECT_THAT(scanned("status, param_count"), ElementsAre("~/run-100|complete|30"));
}

TEST_F(JaxTrainers, EasyDelsRunDirectoryIsNoSave) {
  add("tiny", "easydel");
  add("tiny/easydel-training-arguments.json", "easydel/run-100/easydel-training-arguments.json");
  add("tiny/model", "bare");
  EXPECT_THAT(scanned("step, param_count"), ElementsAre("~/tiny/model|NULL|30", "~/tiny/run-100|100|30"));
}

TEST_F(JaxTrainers, ALevanterSaveThatNeverReachedItsWeightsIsIncomplete) {
  add("step-100/opt_state", "levanter/step-100/opt_state");
  EXPECT_THAT(scanned("status"), ElementsAre("~/step-100|incomplete"));
}

TEST_F(JaxTrainers, APathInsideAStepLeadsToTheStep) {
  add("run", "levanter");
  index_only("run/step-100/model/layers/0/ln_1");
  EXPECT_THAT(checkpoints(), ElementsAre("~/run/step-100"));
}

TEST_F(JaxTrainers, AnUnknownTrainersTreeIsWholeOrNothing) {
  add("a/iter_7/params", "levanter/step-100/model");
  add("b/weights_7/net", "levanter/step-100/model");
  add("c/best/params", "levanter/step-100/model");
  EXPECT_THAT(scanned("framework, status, param_count"), ElementsAre("~/a/iter_7|NULL|complete|30"));
}

TEST_F(JaxTrainers, ZarrDataIsNoCheckpointAndItsChunksAreNotOpened) {
  add("data", "data");
  fs::remove_all(at("data/tokens/shard_1"));
  EXPECT_THAT(files_read_by(), IsEmpty());
  add("data/tokens/shard_1", "data/tokens/shard_1");
  EXPECT_THAT(scanned("status"), IsEmpty());
}

}  // namespace
}  // namespace ckptdb::test
