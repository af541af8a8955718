// People delete an original when `diff` exits with 0, so it must not do that for a copy that lacks anything.
#include <fmt/format.h>

#include "cli/inspecting.h"
#include "formats/samples.h"
#include "support/views.h"
#include "support/weights.h"
#include "util/text.h"

namespace ckptdb::test {
namespace {

class DiffOfCopies : public Inspecting {
 protected:
  // `a` and `b` are the same model, as `save_pretrained` writes it.
  DiffOfCopies() {
    for (const std::string side : {"a", "b"}) save_model(side, 1);
  }

  void save_model(const std::string& directory, unsigned seed) {
    write_safetensors(scratch / (directory + "/model.safetensors"), random_weights(seed));
    write_file(scratch / (directory + "/config.json"), R"({"model_type": "gpt2"})");
  }

  // Without --values, and with it.
  std::pair<int, int> exit_codes(std::vector<std::string> words = {"a", "b"}) {
    words.insert(words.begin(), "diff");
    const int of_structure = run(words).exit_code;
    words.emplace_back("--values");
    return {of_structure, run(words).exit_code};
  }

  // `change|path`
  Lines changes() {
    Lines found;
    const std::string csv = run({"diff", "--values", "a", "b", "--format=csv"}).out;
    for (const std::string_view line : split(csv, '\n')) {
      const std::vector<std::string_view> cells = split(line, ',');
      if (cells.size() > 7 && cells[0] != "change") found.push_back(fmt::format("{}|{}", cells[0], cells[7]));
    }
    return found;
  }
};

TEST_F(DiffOfCopies, OtherMetadataInAHeaderIsNotTheSame) {
  for (const std::string side : {"a", "b"}) {
    const std::string header =
        R"({"__metadata__":{"note":")" + side + R"("},"fc.weight":{"dtype":"U8","shape":[1],"data_offsets":[0,1]}})";
    write_file(scratch / (side + "/model.safetensors"),
               static_cast<char>(header.size()) + std::string(7, '\0') + header + "x");
  }
  EXPECT_EQ(exit_codes(), std::pair(0, 3));
}

TEST_F(DiffOfCopies, APicklesOtherEpochIsNotTheSame) {
  const std::string saved = read_file(fixture("pytorch/pickles/protocol-3/params.pkl"));
  // These opcodes add the entry `epoch` to the dict, just before the pickle stops.
  for (const char epoch : {'1', '2'}) {
    write_file(scratch / fmt::format("{}/model.pkl", epoch),
               saved.substr(0, saved.size() - 1) + std::string("X\5\0\0\0epochK", 11) + epoch + "s.");
  }
  EXPECT_EQ(exit_codes({"1/model.pkl", "2/model.pkl"}), std::pair(0, 3));
}

TEST_F(DiffOfCopies, AWholeCopyInAnyFormatIsTheSame) {
  EXPECT_EQ(exit_codes(), std::pair(0, 0));
  for (const Sample& sample : format_samples()) {
    copy_tree(fixture(sample.directory), scratch / sample.name);
    const std::string file = sample.file.empty() ? "" : "/" + sample.file;
    EXPECT_EQ(run({"diff", "--values", fixture(sample.directory) + file, sample.name + file}).exit_code, 0) << sample;
  }
}

TEST_F(DiffOfCopies, StepsBelowATrainersDirectoryAreComparedToo) {
  for (const char* step : {"a/checkpoint-1", "a/checkpoint-2"}) save_model(step, 2);
  save_model("b/checkpoint-2", 3);
  EXPECT_EQ(exit_codes(), std::pair(1, 1));
  EXPECT_EQ(changes(), (Lines{"checkpoint_removed|checkpoint-1", "checkpoint_changed|checkpoint-2"}));
  EXPECT_EQ(exit_codes({"b", "a"}), std::pair(1, 1));
  EXPECT_EQ(exit_codes({"a", "b", "--role=param"}), std::pair(1, 1));
  save_model("b/checkpoint-1", 3);
  EXPECT_EQ(exit_codes(), std::pair(0, 1));
  for (const char* step : {"b/checkpoint-1", "b/checkpoint-2"}) save_model(step, 2);
  EXPECT_EQ(exit_codes(), std::pair(0, 0));
  save_model("b", 4);
  EXPECT_THAT(changes(), testing::IsSupersetOf({"values|layers.0.weight", "checkpoint_changed|."}));
  save_model("b", 1);
  EXPECT_EQ(exit_codes({"a/model.safetensors", "b/model.safetensors"}), std::pair(0, 0));
}

TEST_F(DiffOfCopies, SideFilesCount) {
  write_file(scratch / "a/tokenizer/vocab.txt", "one");
  EXPECT_EQ(exit_codes(), std::pair(1, 1));
  EXPECT_EQ(changes(), Lines{"file_removed|tokenizer/vocab.txt"});
  write_file(scratch / "b/tokenizer/vocab.txt", "two");
  EXPECT_EQ(exit_codes(), std::pair(0, 1));
  EXPECT_EQ(changes(), Lines{"file_changed|tokenizer/vocab.txt"});
  EXPECT_EQ(exit_codes({"a", "b", "--role=param"}), std::pair(0, 0));
}

TEST_F(DiffOfCopies, WhatIsBehindASymlinkIsUnknown) {
  for (const std::string side : {"a", "b"}) {
    write_file(scratch / (side + "-data/notes.txt"), side);
    fs::create_directory_symlink(scratch / (side + "-data"), scratch / (side + "/data"));
  }
  EXPECT_EQ(exit_codes().second, 3);
}

TEST_F(DiffOfCopies, ACutCopyIsNotTheSame) {
  const std::string file = scratch / "b/model.safetensors";
  fs::resize_file(file, fs::file_size(file) - 1);
  EXPECT_EQ(exit_codes(), std::pair(3, 3));
}

TEST_F(DiffOfCopies, TheRoleParamCoversCopies) {
  write_safetensors(scratch / "a/model.fp16.safetensors", random_weights(1));
  EXPECT_EQ(exit_codes({"a", "b", "--role=param"}), std::pair(3, 3));
  EXPECT_EQ(exit_codes({"a/model.safetensors", "a/model.fp16.safetensors", "--role=param"}), std::pair(0, 0));
  write_safetensors(scratch / "b/model.fp16.safetensors", random_weights(2));
  EXPECT_EQ(exit_codes({"a", "b", "--role=param"}), std::pair(0, 1));
  EXPECT_EQ(exit_codes({"b/model.safetensors", "b/model.fp16.safetensors"}), std::pair(0, 1));
}

TEST_F(DiffOfCopies, ComparingNothingIsNotTheSame) {
  EXPECT_EQ(exit_codes({"a", "b", "--role=optimizer"}), std::pair(3, 3));
  write_file(scratch / "a/other.json", "{}");
  EXPECT_EQ(exit_codes({"a/config.json", "a/other.json"}), std::pair(3, 3));
}

TEST_F(DiffOfCopies, AStringBesideTheTensorsMayDiffer) {
  // Each is msgpack: {params: {w: float32[1]}, note: "x"}.
  const std::string array = std::string("\xc7\x11\x01\x93\x91\x01\xa7") + "float32\xc4\x04" + std::string(4, '\0');
  const std::string start = "\x82\xa6params\x81\xa1w" + array + "\xa4note\xa1";
  write_file(scratch / "first", start + "x");
  write_file(scratch / "same", start + "x");
  write_file(scratch / "other", start + "y");
  EXPECT_EQ(exit_codes({"first", "same"}), std::pair(0, 0));
  EXPECT_EQ(exit_codes({"first", "other"}), std::pair(0, 3));
}

}  // namespace
}  // namespace ckptdb::test
