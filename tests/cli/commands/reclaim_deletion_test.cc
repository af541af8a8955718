// The documented pipe runs on random storage, night after night. What people would miss must stay byte for byte.
#include <fmt/format.h>

#include <map>
#include <random>

#include "cli/aged_archive.h"
#include "support/fixtures.h"
#include "util/clock.h"
#include "util/text.h"

namespace ckptdb::test {
namespace {

// A way to save one step. `name` has {} for the step.
struct SaveLayout {
  const char* fixture;
  const char* name;
  const char* commit_file;  // Its removal makes the save unfinished. Null if there is none.
  bool is_orbax_or_flax;
};

constexpr SaveLayout kManager = {"layouts/items/1", "{}", nullptr, true};
const std::vector<SaveLayout> kSaveLayouts = {
    kManager,
    {"cases/tiny/1", "{:06}", nullptr, true},
    {"layouts/bare", "checkpoint_{}", nullptr, true},
    {"layouts/v1", "step_{}", "_CHECKPOINT_METADATA", true},
    {"layouts/flax/weights", "checkpoint_{}", nullptr, true},
    {"layouts/levanter/step-100", "step-{}", "metadata.json", false},
    {"layouts/levanter-ocdbt/step-100", "step-{}", "metadata.json", false},
    {"layouts/axlearn/step_00000100", "step_{:08}", "index", false},
    {"layouts/easydel/run-100", "run-{}", "metadata.json", false},
    {"exports/trainer/checkpoint-2", "checkpoint-{}", nullptr, false},
    {"exports/npz/checkpoint_100.npz", "checkpoint_{}.npz", nullptr, false},
    {"layouts/t5x/checkpoint_100", "checkpoint_{}", nullptr, false},
    {"layouts/big_vision/checkpoint.bv-000000100", "checkpoint.bv-{:09}", nullptr, false},
};

enum class Mishap : std::uint8_t {
  none,
  diverged,
  restarted,
  unfinished,
  emptied,
  notes,
  read_only,
  warm_start,
  count
};

class ReclaimDeletion : public AgedArchive, public testing::WithParamInterface<int> {
 protected:
  int below(std::size_t bound) { return static_cast<int>(random_() % bound); }

  void replace_in(const std::string& path, const std::string& from, const std::string& to) const {
    if (!fs::is_regular_file(at(path))) return;
    std::string text = read_file(at(path));
    if (contains(text, from)) write_file(at(path), text.replace(text.find(from), from.size(), to));
  }

  // Each save is an hour newer than the one before.
  void put_save(const std::string& path, const std::string& from, int step = 100) {
    fs::create_directories(fs::path(at(path)).parent_path());
    fs::copy(fixture(from), at(path), fs::copy_options::recursive);
    replace_in(path + "/metadata.json", "\"step\": 100", fmt::format("\"step\": {}", step));
    replace_in(path + "/index", "\"step\", 100", fmt::format("\"step\", {}", step));
    replace_in(path + "/trainer_state.json", "\"global_step\": 2", fmt::format("\"global_step\": {}", step));
    age_ -= kHour;
    replace_in(
        path + "/_CHECKPOINT_METADATA", "\"commit_timestamp_nsecs\":",
        fmt::format("\"commit_timestamp_nsecs\": {}, \"was\":", (unix_seconds() - age_) * kNanosecondsPerSecond));
    set_age(path, age_);
  }

  void plant_run(const std::string& experiment, SaveLayout layout, Mishap mishap) {
    if (mishap == Mishap::emptied || (mishap == Mishap::unfinished && layout.commit_file == nullptr)) layout = kManager;
    const std::string run = experiment + (below(2) == 0 ? "/checkpoints" : "");
    const int interval = 1 + below(500);
    const int count = 4 + below(2);
    Lines steps;
    for (int i = 1; i <= count; ++i) {
      steps.push_back(run + "/" + fmt::format(fmt::runtime(layout.name), i * interval));
      put_save(steps.back(), layout.fixture, i * interval);
    }
    if (contains(layout.name, ".bv"))
      write_file(at(run + "/checkpoint.bv-LAST"), fmt::format("{:09}", count * interval));
    write_file(at(experiment + "/config.json"), fmt::format(R"({{"output": "{}"}})", at(run)));
    (layout.is_orbax_or_flax ? ordinary_ : of_other_formats_).push_back(steps[0]);
    precious_.insert(precious_.end(), {steps.back(), experiment + "/config.json"});
    if (mishap == Mishap::diverged) {
      write_file(at(experiment + "/metrics.jsonl"),
                 fmt::format("{{\"step\": {}, \"loss\": 2}}\n{{\"step\": {}, \"loss\": NaN}}\n", (count - 1) * interval,
                             count * interval));
    } else if (mishap == Mishap::restarted) {
      fs::remove_all(at(steps[1]));
      put_save(steps[1], layout.fixture, 2 * interval);
    } else {
      spoil(steps, layout, mishap);
    }
    if (mishap == Mishap::none) return;
    const bool spoils_the_last =
        mishap == Mishap::diverged || mishap == Mishap::unfinished || mishap == Mishap::emptied;
    precious_.push_back(steps[spoils_the_last ? count - 2 : 1]);
  }

  void spoil(Lines& steps, const SaveLayout& layout, Mishap mishap) {
    const bool is_file = fs::is_regular_file(at(steps[1]));
    if (mishap == Mishap::unfinished && layout.commit_file != nullptr) {
      fs::remove(at(steps.back() + "/" + layout.commit_file));
    } else if (mishap == Mishap::unfinished) {
      replace_in(steps.back() + "/_CHECKPOINT_METADATA",
                 "\"commit_timestamp_nsecs\":", "\"commit_timestamp_nsecs\": null, \"is\":");
      set_age(steps.back(), age_);
    } else if (mishap == Mishap::emptied) {
      fs::remove_all(at(steps.back() + "/model"));
    } else if (mishap == Mishap::notes && !is_file) {
      write_file(at(steps[1] + "/export/NOTES.md"), "The one in the paper.");
      set_age(steps[1] + "/export", 900 * kDay);
    } else if (mishap == Mishap::notes || mishap == Mishap::read_only) {
      fs::permissions(largest_file(steps[1]), fs::perms::owner_read);
    } else if (mishap == Mishap::warm_start) {
      const std::string experiment = fmt::format("tuned{}", precious_.size());
      put_save(experiment + "/checkpoints/5", kManager.fixture);
      write_file(at(experiment + "/config.yaml"),
                 "init: " + std::string(below(2) == 0 ? "../" : "/mnt/old/") + steps[1]);
    }
  }

  void plant_separate_experiments(const std::string& directory) {
    const Lines names = {"seed_{}", "fold_{}", "resnet_{}8", "481234{}", "{}", "run-{}", "2026071{}", "trial_{}"};
    const std::string& name = names[below(names.size())];
    const std::string inside = below(2) == 0 ? "" : "/params";
    for (int i = 1; i <= 3; ++i) {
      precious_.push_back(directory + "/" + fmt::format(fmt::runtime(name), i));
      put_save(precious_.back() + inside, "layouts/bare");
    }
  }

  void plant_storage() {
    for (std::size_t i = 0; i < kSaveLayouts.size(); ++i) {
      plant_run(fmt::format("team {}/lab{}", i % 2, i), kSaveLayouts[i],
                static_cast<Mishap>(below(static_cast<int>(Mishap::count))));
    }
    for (int i = 0; i < 3; ++i) plant_separate_experiments(fmt::format("sweep_{}", static_cast<char>('a' + i)));
    put_save("data", "layouts/data");
    precious_.emplace_back("data");
  }

  [[nodiscard]] std::map<std::string, std::string> precious_files() const {
    std::map<std::string, std::string> files;
    for (const std::string& path : precious_) {
      if (fs::is_regular_file(at(path))) files[path] = read_file(at(path));
      if (!fs::is_directory(at(path))) continue;
      for (const fs::directory_entry& entry : fs::recursive_directory_iterator(at(path))) {
        if (entry.is_regular_file()) files[entry.path()] = read_file(entry.path());
      }
    }
    return files;
  }

  // It indexes, pipes the list to `rm -rf`, and returns why the rest was held back.
  std::string clean_up(Lines options) {
    index();
    options.insert(options.begin(), {"reclaim", "--print0", "--all"});
    const Finished run = ckptdb(options);
    EXPECT_EQ(run.exit_code, 0) << run.err;
    for (const std::string_view path : split(run.out, '\0')) {
      if (!path.empty()) fs::remove_all(path);
    }
    return run.err;
  }

  std::mt19937 random_{static_cast<unsigned>(GetParam())};
  std::int64_t age_ = 100 * kDay;
  Lines precious_;
  Lines ordinary_;  // Old steps that must go, as must the next with --all-formats.
  Lines of_other_formats_;
};

TEST_P(ReclaimDeletion, TakesOldStepsAndNothingThatWouldBeMissed) {
  plant_storage();
  const auto before = precious_files();

  const std::string held = clean_up({"--keep-last", "1"});
  for (const std::string& path : ordinary_) EXPECT_FALSE(fs::exists(at(path))) << path << '\n' << held;
  for (const std::string& path : of_other_formats_) EXPECT_TRUE(fs::exists(at(path))) << path;

  const std::string still_held = clean_up({"--keep-last", "0", "--older-than", "0", "--all-formats"});
  for (const std::string& path : of_other_formats_) EXPECT_FALSE(fs::exists(at(path))) << path << '\n' << still_held;

  const auto after = precious_files();
  for (const auto& [path, content] : before) ASSERT_TRUE(after.contains(path) && after.at(path) == content) << path;
}

INSTANTIATE_TEST_SUITE_P(Seeds, ReclaimDeletion, testing::Range(1, 9));

}  // namespace
}  // namespace ckptdb::test
