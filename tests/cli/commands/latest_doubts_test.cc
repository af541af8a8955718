// A job starts from scratch when `latest` exits with 1, so it may do that only where nothing can be resumed from.
#include "cli/aged_archive.h"
#include "mocks/mock_bucket.h"
#include "support/weights.h"

namespace ckptdb::test {
namespace {

class LatestDoubts : public AgedArchive {
 protected:
  void add_unread(const std::string& path, std::int64_t age = kDay) const {
    write_file(at(path), "PK\x03\x04" + std::string(2000, 'x'));
    set_age(path, age);
  }

  // The exit code, and the path that is printed.
  [[nodiscard]] std::string answer(const std::string& path) const {
    const Finished run = ckptdb({"latest", at(path)});
    const std::string printed =
        run.out.empty() ? "" : " " + run.out.substr(root.size() + 1, run.out.size() - root.size() - 2);
    return std::to_string(run.exit_code) + printed;
  }
};

TEST_F(LatestDoubts, CannotTellBesideASaveThatItCannotRead) {
  int number = 0;
  for (const char* name :
       {"model_3.pdparams", "weights.03-0.41.h5", "logs/ppo_2000_steps.zip", "ppo_cartpole.zip",
        "checkpoints/7/graph.pb", "checkpoints/net.xyz", "epoch_3_val_loss_0.4.hdf5", "train_state.jld2",
        "bert-base/run.tar.gz", "5000.xyz", "random_forest.joblib", "net_5.tflite", "ppo_test_env.zip", "gpt_train.h5",
        "yolov3_1000.weights", "resnet-0010.params", "pretrained_bert_ft/model_3.keras", "data/ppo_2000_steps.zip",
        ".ckpt/model_3.keras"}) {
    const std::string run = std::to_string(++number) + "x";
    add_unread(run + "/" + name);
    EXPECT_EQ(answer(run), "2") << name;
  }
}

TEST_F(LatestDoubts, SaysNoneBesideWhatANewJobWrites) {
  for (const char* name : {"train.log",
                           "events.out.tfevents.1.host",
                           "tokenizer.model",
                           "training_args.bin",
                           "train.bin",
                           "data/shard_0001.tar",
                           "code.zip",
                           "metrics.jsonl.gz",
                           "samples/step_100.png",
                           "model.py",
                           "wandb/run-1/run-1.wandb",
                           "pretrained/resnet50.h5",
                           ".git/objects/pack/pack-1.pack",
                           "stdout",
                           "12345_submitted.pkl",
                           "opts.pkl",
                           "mean.npy",
                           "env.tar.gz",
                           "model.dot",
                           "logs/0/stdout"}) {
    add_unread(std::string("new/") + name);
    EXPECT_EQ(answer("new"), "1") << name;
  }
  fs::create_directories(at("new/checkpoints"));
  fs::create_directory(at("imagenet"));
  fs::create_directory_symlink("../imagenet", at("new/imagenet"));
  write_safetensors(at("new/pretrained.safetensors"), random_weights(1));
  EXPECT_EQ(answer("new"), "1");
  fs::remove(at("new/checkpoints"));
  EXPECT_EQ(answer("new"), "1");
}

TEST_F(LatestDoubts, PrintsAnOlderStepAsPartialIfANewerSaveCannotBeRead) {
  int number = 0;
  for (const char* name :
       {"checkpoint_200.pdparams", "rl_model_200_steps.zip", "200/graph.pb", "last.h5", "checkpoint_200/algorithm.pkl",
        "gpt_step_200.safetensors.gz", "gpt_200.h5", "step_200/actor.zip"}) {
    const std::string run = std::to_string(++number) + "x";
    save(run + "/checkpoint_100");
    add_unread(run + "/" + name);
    EXPECT_EQ(answer(run), "3 " + run + "/checkpoint_100") << name;
  }
}

TEST_F(LatestDoubts, IsNotPutOffByOlderSavesExportsOrSideFiles) {
  save("run/checkpoint_100");
  add_unread("run/resnet_152.h5", 20 * kDay);
  for (const char* name : {"checkpoint_50.keras", "model.onnx", "replay_buffer_900_steps.pkl", "preds_epoch_300.npy",
                           "step_900/outputs.npy", "tokenizer.model"}) {
    add_unread(std::string("run/") + name);
  }
  write_file(at("run/last_checkpoint"), "checkpoint_100");
  EXPECT_EQ(answer("run"), "0 run/checkpoint_100");
}

TEST_F(LatestDoubts, TakesAStepPastALimitForUnread) {
  for (const char* step : {"both/1", "both/2", "alone/2"}) save(step);
  for (const char* step : {"both/2", "alone/2"}) fs::resize_file(at(step) + "/state/_METADATA", 300 << 20);
  EXPECT_EQ(answer("both"), "3 both/1");
  EXPECT_EQ(answer("alone"), "2");
}

TEST_F(LatestDoubts, NeedsMoreThanALogToRuleOutTheOnlyStep) {
  save("run/step_100");
  write_file(at("run/metrics.csv"), "step,loss\n10,2\n50,nan\n100,nan\n");
  EXPECT_EQ(answer("run"), "2");
  Weights weights = random_weights(1);
  weights.begin()->second[7] = NAN;
  write_safetensors(at("nan/model_100.safetensors"), weights);
  fs::copy(at("run/metrics.csv"), at("nan/metrics.csv"));
  EXPECT_EQ(answer("nan"), "1");
}

TEST_F(LatestDoubts, LooksBesideAnExperimentsCheckpoints) {
  for (const char* run : {"top", "below", "other"}) fs::create_directories(at(run) + "/checkpoints");
  write_safetensors(at("top/last.safetensors"), random_weights(1));
  EXPECT_EQ(answer("top"), "0 top/last.safetensors");
  write_safetensors(at("below/weights/best.safetensors"), random_weights(1));
  EXPECT_EQ(answer("below"), "2");
  save_torn("other/checkpoints/1");
  save("other/backup/1");
  EXPECT_EQ(answer("other"), "2");
}

TEST_F(LatestDoubts, TellsStorageThatIsAwayFromAPathThatIsNew) {
  fs::create_directories(at("try"));
  fs::create_directory_symlink(scratch / "unmounted/77", at("try/checkpoints"));
  EXPECT_EQ(answer("try"), "2");
  EXPECT_EQ(answer("try/checkpoints/actor"), "2");
  add_unread("old.tar");
  EXPECT_EQ(answer("old.tar/run"), "2");

  save("team/run/1");
  index();
  fs::remove_all(at("team/run"));
  EXPECT_EQ(answer("team/run"), "1");
  fs::remove_all(root);
  fs::create_directory(root);
  EXPECT_EQ(answer("team/run"), "2");
}

TEST_F(LatestDoubts, TellsAMissingBucketFromAnEmptyOne) {
  for (const char* scheme : {"s3", "gs"}) {
    const std::unique_ptr<MockBucket> bucket = make_mock_bucket(scheme);
    EXPECT_EQ(ckptdb({"latest", bucket->top() + "/team/run"}).exit_code, 1) << scheme;
    EXPECT_EQ(ckptdb({"latest", bucket->top() + "s/team/run"}).exit_code, 2) << scheme;
    bucket->put("team/run/model_3.keras", "PK");
    EXPECT_EQ(ckptdb({"latest", bucket->top() + "/team/run"}).exit_code, 2) << scheme;
  }
}

}  // namespace
}  // namespace ckptdb::test
