#include "frameworks/layouts_fixture.h"

namespace ckptdb::test {
namespace {

class CertainSteps : public LayoutsTest {
 protected:
  Lines certain(const scan::Request& request = {}) {
    index(request);
    return rows("SELECT checkpoint FROM checkpoints WHERE step_is_certain ORDER BY 1");
  }
};

TEST_F(CertainSteps, ASingleSavesMarkerProvesNothing) {
  for (const char* path : {"zoo/resnet_18", "seeds/seed_0", "multirun/0", "jobs/4812345/params", "checkpoints/vit_16",
                           "checkpoints/20260105"}) {
    add(path, "bare");
  }
  add("exports/7", "v1");
  EXPECT_THAT(certain(), IsEmpty());
  EXPECT_EQ(checkpoints().size(), 7);
}

TEST_F(CertainSteps, AWordOrADirectoryForCheckpointsIsEnough) {
  for (const char* path : {"a/step1000", "b/checkpoints/7", "c/actor_ckpts/7/params", "d/checkpoints/8"})
    add(path, "bare");
  write_file(at("d/checkpoints/8/.hydra/config.yaml"), "");
  EXPECT_THAT(certain(), ElementsAre("~/a/step1000", "~/b/checkpoints/7", "~/c/actor_ckpts/7"));
}

TEST_F(CertainSteps, AManagersFilesAreEnough) {
  for (const char* path : {"a/policy_5", "a/seed_5", "runs/5"}) add(path, "deleting/2");
  for (const char* path : {"b/5", "b/resnet_18", "multirun/5", "c/5"}) add(path, "items/1");
  write_file(at("c/5/train.log"), "");
  put("d/actor_5");
  add("old/5/default", "items/1/model");
  EXPECT_THAT(certain(), ElementsAre("~/a/policy_5", "~/b/5", "~/d/actor_5", "~/old/5", "~/runs/5"));
}

TEST_F(CertainSteps, AManagersStepThatLooksLikeATimeKeepsItsNumber) {
  for (const char* path : {"1500000000", "1638400000", "ckpt_20221011"}) add(path, "deleting/2");
  EXPECT_THAT(
      scanned("step, series, step_is_certain"),
      ElementsAre("~/1500000000|1500000000||1", "~/1638400000|1638400000||0", "~/ckpt_20221011|20221011|ckpt|0"));
}

TEST_F(CertainSteps, NothingInsideAStepOrAnItemIsOne) {
  add("step_5", "deleting/2");
  add("step_5/eval/step_1", "deleting/2");
  add("final", "bare");
  add("final/parts/checkpoints/1", "bare");
  const Lines whole = certain();
  EXPECT_THAT(whole, ElementsAre("~/step_5"));
  EXPECT_EQ(checkpoints().size(), 4);
  for (const char* part : {"step_5/eval/step_1", "step_5/eval", "final/parts/checkpoints/1"}) {
    index_only(part);
    EXPECT_EQ(rows("SELECT checkpoint FROM checkpoints WHERE step_is_certain"), whole) << part;
  }
}

TEST_F(CertainSteps, NothingInsideACommittedSaveIsOne) {
  for (const char* path : {"final", "final/eval/step_1"}) add(path, "items/1");
  EXPECT_THAT(certain(), IsEmpty());
  EXPECT_EQ(checkpoints().size(), 2);
}

TEST_F(CertainSteps, TheUserMayVouchAndTheRootRemembers) {
  for (const char* path : {"ppo_networks_500", "policy-7/params", "policy-7/opt_state", "resnet_18"}) add(path, "bare");
  const Lines vouched = {"~/policy-7", "~/ppo_networks_500"};
  EXPECT_THAT(certain(), IsEmpty());
  EXPECT_EQ(certain({.options = {.steps = Lines{"ppo_networks_*", "policy-*"}}}), vouched);
  EXPECT_EQ(certain(), vouched);
}

}  // namespace
}  // namespace ckptdb::test
