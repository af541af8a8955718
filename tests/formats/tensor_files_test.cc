// What safetensors, GGUF, .npz and .eqx files give: their health, their cost, and which of them are no checkpoints.
#include "support/tensor_files.h"

#include <fmt/format.h>

#include <atomic>

#include "support/exports_archive.h"

namespace ckptdb::test {
namespace {

class TensorFiles : public ExportsArchive {};

TEST_F(TensorFiles, EmptyFilesAndLfsPointersAreDamaged) {
  const std::string pointer =
      "version https://git-lfs.github.com/spec/v1\noid sha256:" + std::string(64, 'a') + "\nsize 123456\n";
  Lines expected;
  for (const char* name : {"base_1.0.safetensors", "model.eqx", "params.npz", "tiny.gguf"}) {
    write_file(at(fmt::format("empty/{}", name)), "");
    write_file(at(fmt::format("lfs/{}", name)), pointer);
    expected.push_back(fmt::format("~/empty/{}|truncated_file", name));
    expected.push_back(fmt::format("~/lfs/{}|lfs_pointer", name));
  }
  write_file(at("data/00017.safetensors"), pointer);
  index();
  EXPECT_THAT(problems(), testing::UnorderedElementsAreArray(expected));
}

TEST_F(TensorFiles, ACutFileStillGivesItsShapes) {
  put_weights("whole.safetensors");
  put_weights("short.safetensors");
  fs::resize_file(at("short.safetensors"), fs::file_size(at("short.safetensors")) - 1);
  write_file(at("long.safetensors"), read_file(at("whole.safetensors")) + " ");
  index();
  EXPECT_EQ(problems(), (Lines{"~/long.safetensors|corrupt_file", "~/short.safetensors|truncated_file"}));
  EXPECT_EQ(rows("SELECT count(DISTINCT architecture), count(architecture) FROM checkpoints"), Lines{"1|3"});
}

TEST_F(TensorFiles, ACutNpzIsKnownByItsFirstKey) {
  put_export("ViT-B.npz", "npz/checkpoint_100.npz");
  put_export("rollout.npz", "data/episode_1.npz");
  cut("ViT-B.npz");
  cut("rollout.npz");
  index();
  EXPECT_EQ(statuses(), Lines{"~/ViT-B.npz|damaged"});
}

TEST_F(TensorFiles, ATreeThatNumPyPickledHasNoTotal) {
  std::string npz = read_file(fixture("exports/npz/checkpoint_100.npz"));
  npz.replace(npz.find("'<f4',"), 6, "'|O', ");
  write_file(at("params.npz"), npz);
  index();
  EXPECT_EQ(rows("SELECT status, param_count FROM checkpoints"), Lines{"complete|NULL"});
}

TEST_F(TensorFiles, AFileThatKeepsGrowingIsUnfinished) {
  const std::string whole = read_file(fixture("exports/single/model.safetensors"));
  std::size_t written = whole.size() / 2;
  write_file(at("model_100.safetensors"), whole.substr(0, written));
  hooks.before = [&](Call call, const std::string& location) {
    if (call == Call::stat && location == at("model_100.safetensors")) write_file(location, whole.substr(0, ++written));
    return Result<>();
  };
  index({.jobs = 1});
  EXPECT_EQ(problems(), Lines{"~/model_100.safetensors|still_changing"});
  hooks.before = {};
  write_file(at("model_100.safetensors"), whole);
  index();
  EXPECT_EQ(statuses(), Lines{"~/model_100.safetensors|complete"});
}

TEST_F(TensorFiles, AHugeFileCostsItsHeader) {
  const std::string header = safetensors_header(
      R"({"embed.weight": {"dtype": "F32", "shape": [25000, 1000000], "data_offsets": [0, 100000000000]}})");
  write_file(at("model.safetensors"), header);
  fs::resize_file(at("model.safetensors"), header.size() + 100'000'000'000);
  EXPECT_THAT(files_read_by(), testing::SizeIs(1));
  EXPECT_EQ(rows("SELECT status, param_count FROM checkpoints"), Lines{"complete|25000000000"});
}

TEST_F(TensorFiles, DataAndVocabulariesAreNoCheckpoints) {
  put_export("model_outputs.safetensors", "data/000001.safetensors");
  put_export("step_100/best.npz", "data/episode_1.npz");
  write_file(at("epoch_3.safetensors"),
             safetensors_header(R"({"x": {"dtype": "U8", "shape": [1], "data_offsets": [0, 1]}})") + "x");
  write_file(at("vocab.gguf"), gguf_start(0, 1) + gguf_vocabulary(2));
  write_file(at("activations.safetensors"),
             safetensors_header(R"({"layers.0.mlp": {"dtype": "U8", "shape": [1], "data_offsets": [0, 1]}})") + "x");
  for (const char* name : {"train-00000-of-00002", "train-00001-of-00002"}) {
    put_export(fmt::format("{}.safetensors", name), "data/000001.safetensors");
  }
  index();
  EXPECT_EQ(checkpoints(), Lines{});
}

TEST_F(TensorFiles, AHundredThousandSamplesCostAFewOpensAndNoneOnARescan) {
  constexpr int kReal = 100;
  for (int i = 0; i < kReal; ++i) {
    put_export(fmt::format("data/{:06}.safetensors", i), "data/000001.safetensors");
    put_export(fmt::format("data/epoch_{:06}.npz", i), "data/episode_1.npz");
  }
  // The others are only listed, so opening one would be an error.
  hooks.after_list = [&](const std::string& directory, storage::Listing& listing) {
    for (int i = kReal; directory == at("data") && i < 100'000 - kReal; ++i) {
      listing.entries.push_back({.name = fmt::format("epoch_{:06}.npz", i), .size = 500});
    }
  };
  EXPECT_THAT(files_read_by(), testing::SizeIs(testing::Le(70)));
  EXPECT_EQ(problems(), Lines{});
  EXPECT_EQ(checkpoints(), Lines{});
  EXPECT_EQ(files_read_by(), Lines{});
}

TEST_F(TensorFiles, ManyModelsWithUnlikeNamesAreAllFound) {
  for (int i = 0; i < 100; ++i) {
    put_weights(fmt::format("style_{:c}{:c}.safetensors", 'g' + i / 10, 'g' + i % 10));
  }
  index();
  EXPECT_EQ(checkpoints().size(), 100);
}

TEST_F(TensorFiles, EquinoxWeightsAreToldFromSettingsAndAdamsState) {
  put_export("plain", "eqx");
  put_export("adam", "eqx-adam");
  index();
  EXPECT_EQ(rows("SELECT run, role, sum(elements) FROM tensors GROUP BY 1, 2 ORDER BY 1, 2"),
            (Lines{"~/adam|optimizer|77", "~/adam|other|2", "~/adam|param|38", "~/plain|other|2", "~/plain|param|38"}));
  EXPECT_EQ(rows("SELECT json FROM documents"), Lines{R"({"width":6})"});
}

TEST_F(TensorFiles, TreesAreSharedOnlyByEqualLeavesWithEqualHints) {
  for (const char* name : {"step_1/model", "step_1/ema", "step_2/model"})
    put_weights(fmt::format("{}.safetensors", name));
  put_export("step_3/model.safetensors", "adapter/adapter_model.safetensors");
  index();
  EXPECT_EQ(rows("SELECT step, name, param_count FROM items ORDER BY 1, 2"),
            (Lines{"1|ema.safetensors|0", "1|model.safetensors|1832", "2|model.safetensors|1832",
                   "3|model.safetensors|128"}));
  EXPECT_EQ(rows("SELECT count(*) FROM tensors WHERE stored_bytes IS NOT logical_bytes"), Lines{"0"});
}

}  // namespace
}  // namespace ckptdb::test
