// `diff` of whole runs. People delete the original when it exits with 0.
#include <fmt/format.h>
#include <sys/stat.h>

#include "cli/inspecting.h"
#include "mocks/mock_bucket.h"
#include "support/views.h"
#include "support/weights.h"
#include "util/text.h"

namespace ckptdb::test {
namespace {

class DiffOfTrees : public Inspecting {
 protected:
  // `a` has checkpoints that are directories and files, with side files, a log and a config. `b` is its copy.
  DiffOfTrees() {
    copy_tree(fixture("cases/tiny"), scratch / "a/orbax");
    for (const unsigned step : {1, 2}) {
      write_safetensors(scratch / fmt::format("a/files/model_{}.safetensors", step), random_weights(step));
    }
    write_file(scratch / "a/orbax/2/notes.txt", "one");
    write_file(scratch / "a/logs/train.log", "loss 1\n");
    write_file(scratch / "a/config.json", "{}");
    copy_tree(scratch / "a", scratch / "b");
  }

  // The exit code, and then `change|path` for each row.
  Lines answer(Lines words = {"--values", "a", "b"}) {
    words.insert(words.begin(), {"diff", "--format=csv"});
    const Finished finished = run(words);
    Lines found = {std::to_string(finished.exit_code)};
    for (const std::string_view line : split(finished.out, '\n')) {
      const std::vector<std::string_view> cells = split(line, ',');
      if (cells.size() > 7 && cells[0] != "change") found.push_back(fmt::format("{}|{}", cells[0], cells[7]));
    }
    return found;
  }

  [[nodiscard]] std::vector<fs::path> files_of(const std::string& side) const {
    std::vector<fs::path> files;
    for (const auto& entry : fs::recursive_directory_iterator(scratch / side)) {
      if (entry.is_regular_file()) files.push_back(entry.path());
    }
    return files;
  }
};

TEST_F(DiffOfTrees, AWholeCopyIsTheSameInEveryFormat) {
  EXPECT_EQ(answer(), Lines{"0"});
  EXPECT_EQ(answer({"a", "b"}), Lines{"0"});
  for (const char* format : {"table", "json", "jsonl"})
    EXPECT_EQ(run({"diff", "--values", "a", "b", "--format", format}).exit_code, 0);
}

TEST_F(DiffOfTrees, TheLossOrTheChangeOfAnyFileIsADifference) {
  const std::vector<fs::path> files = files_of("b");
  ASSERT_GT(files.size(), 15);
  for (const fs::path& file : files) {
    const std::string content = read_file(file);
    fs::remove(file);
    EXPECT_EQ(answer().front(), "1") << "without " << file;
    write_file(file, content);
    if (content.empty()) continue;
    flip_bit(file, 8 * content.size() - 1);
    EXPECT_EQ(answer().front(), "1") << "with another " << file;
    write_file(file, content);
  }
}

TEST_F(DiffOfTrees, EachCheckpointThatIsMissingDamagedOrDifferentHasARow) {
  fs::rename(scratch / "b/orbax/1", scratch / "b/orbax/3");
  fs::resize_file(scratch / "b/files/model_1.safetensors", 400);
  write_safetensors(scratch / "b/files/model_2.safetensors", random_weights(9));
  EXPECT_EQ(answer(),
            (Lines{"1", "checkpoint_damaged|files/model_1.safetensors", "checkpoint_changed|files/model_2.safetensors",
                   "checkpoint_removed|orbax/1", "checkpoint_added|orbax/3"}));
  EXPECT_EQ(answer({"a", "b"}), (Lines{"1", "checkpoint_damaged|files/model_1.safetensors",
                                       "checkpoint_removed|orbax/1", "checkpoint_added|orbax/3"}));
  EXPECT_EQ(line_count(run({"diff", "--values", "a", "b", "--format=jsonl"}).out), 4);
}

TEST_F(DiffOfTrees, OtherShapesShowWithoutValues) {
  write_safetensors(scratch / "b/files/model_2.safetensors", random_weights(2, 128));
  EXPECT_EQ(answer({"a", "b"}), (Lines{"1", "checkpoint_changed|files/model_2.safetensors"}));
}

TEST_F(DiffOfTrees, OtherFilesHaveRowsUnlessARoleIsChosen) {
  fs::remove(scratch / "b/config.json");
  write_file(scratch / "b/logs/train.log", "loss");
  write_file(scratch / "b/orbax/2/notes.txt", "two");
  write_file(scratch / "b/z", "");
  EXPECT_EQ(answer(), (Lines{"1", "file_removed|config.json", "file_changed|logs/train.log",
                             "file_changed|orbax/2/notes.txt", "file_added|z"}));
  EXPECT_EQ(answer({"a", "b"}),
            (Lines{"1", "file_removed|config.json", "file_changed|logs/train.log", "file_added|z"}));
  EXPECT_EQ(answer({"--values", "--role=param", "a", "b"}), Lines{"0"});
}

TEST_F(DiffOfTrees, AFaithfulCopyOfDamageIsNotCalledTheSame) {
  for (const std::string side : {"a", "b"}) fs::resize_file(scratch / (side + "/files/model_1.safetensors"), 400);
  EXPECT_EQ(answer(), (Lines{"3", "checkpoint_damaged|files/model_1.safetensors"}));
}

TEST_F(DiffOfTrees, FoldersAroundACopyAreSteppedOver) {
  copy_tree(scratch / "a", scratch / "backup/data/renamed");
  EXPECT_EQ(answer({"--values", "a", "backup"}), Lines{"0"});
  fs::remove_all(scratch / "backup/data/renamed/orbax/2");
  EXPECT_EQ(answer({"--values", "backup", "a"}), (Lines{"1", "checkpoint_added|orbax/2"}));
  copy_tree(scratch / "a/orbax/1", scratch / "one/1");
  EXPECT_EQ(answer({"--values", "a/orbax/1", "one"}), Lines{"0"});
}

TEST_F(DiffOfTrees, ALoneStepIsNoFolderAroundAnother) {
  copy_tree(scratch / "a/orbax/1", scratch / "first/1");
  copy_tree(scratch / "a/orbax/1", scratch / "second/2");
  EXPECT_EQ(answer({"--values", "first", "second"}), (Lines{"1", "checkpoint_removed|1", "checkpoint_added|2"}));
}

TEST_F(DiffOfTrees, ACopyThatKeptOnlyOneFolderLacksTheRest) {
  copy_tree(scratch / "a/orbax", scratch / "part/orbax");
  EXPECT_THAT(answer({"--values", "a", "part"}), testing::IsSupersetOf({"1", "file_removed|config.json"}));
}

TEST_F(DiffOfTrees, SymlinksAreTheSameIfTheyLeadToTheSamePath) {
  fs::create_directory_symlink("2", scratch / "a/orbax/latest");
  EXPECT_EQ(answer(), (Lines{"1", "file_removed|orbax/latest"}));
  fs::create_directory_symlink("1", scratch / "b/orbax/latest");
  EXPECT_EQ(answer(), (Lines{"3", "not_compared|orbax/latest"}));
  fs::remove(scratch / "b/orbax/latest");
  fs::create_directory_symlink("2", scratch / "b/orbax/latest");
  EXPECT_EQ(answer(), Lines{"0"});
  // `cp -a` keeps an absolute target, and the step that it names has its own copy.
  for (const std::string side : {"a", "b"})
    fs::create_directory_symlink(scratch / "a/orbax/1", scratch / (side + "/best"));
  EXPECT_EQ(answer(), Lines{"0"});
}

TEST_F(DiffOfTrees, StepsBehindASymlinkAreComparedOnlyIfItIsFollowed) {
  fs::rename(scratch / "a/orbax", scratch / "elsewhere");
  fs::create_directory_symlink(scratch / "elsewhere", scratch / "a/orbax");
  EXPECT_EQ(answer(), (Lines{"3", "not_compared|orbax"}));
  EXPECT_EQ(answer({"--values", "--follow-symlinks", "a", "b"}), Lines{"0"});
  fs::create_directory_symlink(scratch / "elsewhere", scratch / "elsewhere/cycle");
  EXPECT_EQ(answer({"--values", "--follow-symlinks", "a", "b"}), (Lines{"1", "file_removed|orbax/cycle"}));
}

TEST_F(DiffOfTrees, ASymlinkToTheOriginalIsNoCopy) {
  fs::remove_all(scratch / "b/files");
  fs::create_directory_symlink(scratch / "a/files", scratch / "b/files");
  EXPECT_EQ(answer({"--values", "--follow-symlinks", "a", "b"}), (Lines{"3", "not_compared|files"}));
  fs::create_directory_symlink(scratch / "a", scratch / "alias");
  EXPECT_EQ(answer({"--values", "a", "alias"}), (Lines{"3", "not_compared|."}));
}

TEST_F(DiffOfTrees, AFifoIsNeverOpened) {
  for (const std::string side : {"a", "b"}) ASSERT_EQ(::mkfifo((scratch / (side + "/pipe")).c_str(), 0600), 0);
  EXPECT_EQ(answer(), Lines{"0"});
}

TEST_F(DiffOfTrees, ComparingNothingIsNotTheSame) {
  for (const char* side : {"x", "y"}) fs::create_directory(scratch / side);
  EXPECT_EQ(answer({"--values", "x", "y"}), (Lines{"3", "not_compared|."}));
  EXPECT_EQ(answer({"--values", "a", "x"}).front(), "1");
  EXPECT_EQ(answer({"--values", "--role=ema", "a", "b"}).front(), "3");
  expect_failure({"diff", "a", "absent"}, "absent");
}

TEST_F(DiffOfTrees, WhatMayNotBeReadIsNeitherMissingNorTheSame) {
  const auto as_another_user = [&] {
    return run({"diff", "--values", "a", "b", "--format=csv"}, [] {
      if (::geteuid() == 0 && ::setuid(65534) != 0) ::_exit(127);
    });
  };
  fs::permissions(scratch.path(), fs::perms::others_read | fs::perms::others_exec, fs::perm_options::add);
  ASSERT_EQ(as_another_user().exit_code, 0);
  for (const char* path : {"b/logs", "b/logs/train.log", "b/orbax/1/state", "a/files/model_1.safetensors"}) {
    const fs::perms before = fs::status(scratch / path).permissions();
    fs::permissions(scratch / path, fs::perms::none);
    const Finished finished = as_another_user();
    fs::permissions(scratch / path, before);
    EXPECT_EQ(finished.exit_code, 3) << path << finished.out;
    EXPECT_THAT(finished.out, testing::HasSubstr("not_compared")) << path;
  }
}

TEST_F(DiffOfTrees, AnArchiveIsTheSameUntilItIsCut) {
  for (const auto& [name, mode] : {std::pair("a.tar", "cf"), {"a.tar.gz", "czf"}, {"a.zip", "cf"}}) {
    const std::string format = std::string_view(name).ends_with(".zip") ? "--format=zip" : "";
    const std::string pack = fmt::format("cd '{}' && cmake -E tar {} {} {} a", scratch.path(), mode, name, format);
    ASSERT_EQ(std::system(pack.c_str()), 0);  // NOLINT(concurrency-mt-unsafe)
    EXPECT_EQ(answer({"--values", "a", name}), Lines{"0"}) << name;
    EXPECT_EQ(answer({"--values", name, "b"}), Lines{"0"}) << name;
    const std::uintmax_t size = fs::file_size(scratch / name);
    for (const std::uintmax_t left : {size - 4, size / 2}) {
      fs::resize_file(scratch / name, left);
      // A plain tar ends in padding that no reader needs.
      if (left == size / 2 || std::string_view(name) != "a.tar") {
        EXPECT_NE(answer({"--values", "a", name}).front(), "0") << name;
      }
    }
  }
}

TEST_F(DiffOfTrees, ABucketComparesWithADisk) {
  const std::unique_ptr<MockBucket> bucket = make_mock_bucket("s3");
  for (const fs::path& file : files_of("a"))
    bucket->put("backup/a/" + fs::relative(file, scratch / "a").string(), read_file(file));
  EXPECT_EQ(answer({"--values", "a", bucket->top() + "/backup"}), Lines{"0"});
  bucket->put("backup/a/logs/train.log", "loss 2\n");
  EXPECT_EQ(answer({"--values", "a", bucket->top() + "/backup/a"}), (Lines{"1", "file_changed|logs/train.log"}));
}

}  // namespace
}  // namespace ckptdb::test
