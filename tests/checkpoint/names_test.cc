#include "checkpoint/names.h"

#include <gtest/gtest.h>

#include <map>
#include <string>

namespace ckptdb::test {
namespace {

// "STEP SERIES", with `!` after a step that the name makes certain.
std::string meaning_of(const checkpoint::StepName& name) {
  return name.step ? std::to_string(*name.step) + (name.is_certain ? "! " : " ") + name.series : "none";
}

void expect_meanings(const std::map<std::string, std::string>& expected) {
  for (const auto& [name, meaning] : expected) EXPECT_EQ(meaning_of(checkpoint::parse_step(name)), meaning) << name;
}

TEST(StepNames, ANumberAloneIsAStepInDoubt) {
  expect_meanings({{"100", "100 "},
                   {"00000008", "8 "},
                   {"20000000", "20000000 "},
                   {"000020260711", "20260711 "},
                   {"gpt2_small_000008", "8 gpt2_small"},
                   {"resnet_18", "18 resnet"},
                   {"ckpt_resnet_18", "18 ckpt_resnet"},
                   {"ckpt_3_1000", "1000 ckpt_3"},
                   {"epochs_10", "10 epochs"},
                   {"max_iter_100", "100 max_iter"},
                   {"checkpoint_100.bak", "100 checkpoint.bak"},
                   {"checkpoint-500-keep", "500 checkpoint-keep"},
                   {"7.orbax-checkpoint-tmp-1699", "7 "}});
}

TEST(StepNames, AStepWordMakesItCertain) {
  expect_meanings({{"checkpoint-500", "500! checkpoint"},
                   {"Epoch-5", "5! Epoch"},
                   {"step1000", "1000! step"},
                   {"global_step100", "100! global_step"},
                   {"iter_0001000", "1000! iter"},
                   {"step_20260711", "20260711! step"},
                   {"model.ckpt-100", "100! model.ckpt"},
                   {"seed_1_step_50", "50! seed_1_step"},
                   {"step_50_seed_1", "50! step_seed_1"}});
}

TEST(StepNames, KerasPutsItsEpochBeforeUnnamedScores) {
  expect_meanings({{"weights.03-0.41.hdf5", "3! weights.hdf5"},
                   {"ep012-loss1.250-val_loss1.500.h5", "12! ep-loss-val_loss.h5"},
                   {"epoch_03-0.41.keras", "3! epoch.keras"},
                   {"03-0.41.keras", "3 .keras"},
                   {"cp-0003.weights.h5", "3 cp.weights.h5"},
                   {"model_3.hdf5", "3 model.hdf5"},
                   {"unet_32_0.5.h5", "32 unet.h5"},
                   {"vgg16_0.93.h5", "none"},
                   {"fold-3-0.41.h5", "none"},
                   {"net-2026-07-11.h5", "none"},
                   {"weights.03-0.41.pt", "none"}});
}

TEST(StepNames, AnExtensionHidesNoStep) {
  expect_meanings({{"model_100.pt", "100 model.pt"},
                   {"model-100.safetensors", "100 model.safetensors"},
                   {"ckpt-3.flax", "3! ckpt.flax"},
                   {"checkpoint_0010.pth.tar", "10! checkpoint.pth.tar"},
                   {"epoch=3-step=400.ckpt", "400! epoch-step.ckpt"},
                   {"epoch=1-step=20-val_loss=5.22.ckpt", "20! epoch-step-val_loss.ckpt"},
                   {"lr=0.1-epoch=7.ckpt", "7! lr=0.1-epoch.ckpt"}});
}

TEST(StepNames, OtherNumbersAreNoSteps) {
  for (const char* name : {"best",
                           "x_",
                           "run-12",
                           "form_0415_cp440",
                           "checkpoint_1.5",
                           "ckpt_7b",
                           "seed_1",
                           "Fold_0.pt",
                           "model_trial_7",
                           "mp_rank_00",
                           "version_3",
                           "pytorch_model_fsdp_0",
                           "tiny-Q8_0.gguf",
                           "model-00001-of-00002.safetensors",
                           "20260711",
                           "ckpt_20260711",
                           "policy_20250301_091500",
                           "run_2026_07_11",
                           "ckpt-2026-07-11",
                           "ckpt_2026-07-11_17-30-00",
                           "a_2026-07-11_1730",
                           "202607111730",
                           "model_1783652400",
                           "model_1783652400123",
                           "5._recovery_1700000000",
                           "99999999999999999999"}) {
    const checkpoint::StepName parsed = checkpoint::parse_step(name);
    EXPECT_EQ(meaning_of(parsed), "none") << name;
    EXPECT_EQ(parsed.series, name);
  }
}

TEST(StepNames, TheUserMayVouchForAnyNumber) {
  const model::RootOptions options{.steps = {"ppo_networks_*", "policy*", "frames/*"}};
  const auto at = [&](const char* location) { return meaning_of(checkpoint::step_at(location, options)); };
  EXPECT_EQ(at("/a/ppo_networks_500"), "500! ppo_networks");
  EXPECT_EQ(at("/a/policy200.pkl"), "200! policy.pkl");
  EXPECT_EQ(at("/a/policy"), "none");
  EXPECT_EQ(at("/a/frames/20260711"), "20260711! ");
  EXPECT_EQ(at("/a/frames/7/layer_1"), "none");
  EXPECT_EQ(at("/a/other_500"), "500 other");
}

}  // namespace
}  // namespace ckptdb::test
