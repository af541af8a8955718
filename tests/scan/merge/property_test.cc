// Merged equals whole: on random trees that change and break from night to night, whatever the split.
#include <fmt/format.h>

#include <random>

#include "scan/merge/cluster.h"

namespace ckptdb::test {
namespace {

class MergedEqualsWhole : public ClusterTest, public testing::WithParamInterface<int> {
 protected:
  unsigned below(std::size_t limit) { return random_() % limit; }

  template <typename T>
  T one_of(const std::vector<T>& choices) {
    return choices[below(choices.size())];
  }

  // The names are few, so that things land beside, inside and on top of each other.
  std::string any_folder() {
    std::string path = ".";
    for (unsigned levels = below(4); levels > 0; --levels) {
      path += one_of<const char*>({"/a", "/b", "/exp_1", "/7", "/caf\xe9 \\x"});
    }
    return path;
  }

  std::string any_existing(bool (*wanted)(const fs::directory_entry&)) {
    Lines found;
    for (const fs::directory_entry& entry : fs::recursive_directory_iterator(root)) {
      if (!entry.is_symlink() && wanted(entry)) found.push_back(entry.path());
    }
    std::sort(found.begin(), found.end());
    return found.empty() ? at("nothing") : one_of(found);
  }

  std::string any_directory() {
    return any_existing([](const fs::directory_entry& entry) {
      return entry.is_directory() && !entry.path().string().ends_with("/d");
    });
  }

  std::string any_file() {
    return any_existing([](const fs::directory_entry& entry) { return entry.is_regular_file(); });
  }

  void add_something() {
    const std::vector<std::pair<const char*, const char*>> kinds = {
        {"{}", "tiny/1"},
        {"{}", "tiny/2"},
        {"{}", "manager-metrics/10"},
        {"step_{}", "sibling-items/step_5"},
        {"{}", "nested-composite/30"},
        {"best{}", "bare/best"},
        {"model{}", "custom-metadata/model"},
        {"{}.orbax-checkpoint-tmp", "interrupted/2.orbax-checkpoint-tmp"},
        {"checkpoint_{}", "flax-msgpack/checkpoint_2"},
    };
    const std::string folder = any_folder();
    const auto [name, fixture] = one_of(kinds);
    const std::string path = folder + "/" + fmt::format(fmt::runtime(name), below(9));
    fs::create_directories(at(folder));
    fs::remove_all(at(path));
    put(path, fixture);
    const std::string alias = any_folder() + "/latest";
    if (below(3) == 0 && !fs::is_symlink(at(alias))) link(alias, at(path));
    if (below(3) == 0) write_file(at(folder + "/config.json"), fmt::format(R"({{"lr": {}}})", below(3)));
    if (below(6) == 0) write_file(at(folder + "/broken.json"), "{");
    if (below(2) == 0) write_file(at(any_folder() + "/events_1"), std::string(1 + below(99), 'x'));
    if (below(6) == 0) fs::create_directories(at(any_folder() + "/empty"));
  }

  void change_something() {
    const unsigned what = below(6);
    if (what == 0) fs::remove_all(any_directory());
    if (what == 1) fs::remove(any_file());
    if (what == 2) write_file(any_file(), "overwritten");
    if (what == 3) fs::remove_all(at(any_folder() + "/" + one_of<const char*>({"a", "7", "latest", "config.json"})));
    if (what >= 4) add_something();
  }

  // Few files are read twice, so a fault in reading shows only with --full or in what has just changed.
  void break_something(scan::Request& request) {
    hooks.before = {};
    const unsigned what = below(5);
    if (what == 0) break_call(Call::list, any_directory(), Cause::denied);
    if (what == 1) break_call(Call::list, any_folder() + "/b");
    if (what != 2) return;
    request.full = true;
    hooks.before = [name = one_of<std::string>({"/metrics", ".json", "/_METADATA"})](Call call, const auto& location) {
      return call == Call::read && location.ends_with(name) ? fail(Cause::io, "The test broke it") : Result<>();
    };
  }

  void change_the_split() {
    split = {.count = 1 + below(5), .depth = 1 + below(4)};
    if (below(2) == 0) return;  // The old files are used again.
    fs::remove_all(shard_folder);
    fs::create_directory(shard_folder);
  }

  scan::OptionChanges any_options() {
    return {.excludes = one_of<Lines>({{}, {}, {"b"}, {"a/exp_1"}}),
            .labels = one_of<Lines>({{}, {"{team}/{project}"}}),
            .roles = one_of<Lines>({{}, {"*kernel=other"}}),
            .no_documents = below(4) == 0};
  }

 private:
  std::mt19937 random_{static_cast<unsigned>(GetParam())};
};

TEST_P(MergedEqualsWhole, NightAfterNight) {
  write_file(at("README"), "Keeps the root from being empty.");
  for (int i = 0; i < 10; ++i) add_something();
  change_the_split();
  scan::OptionChanges options = any_options();
  for (int night = 0; night < 5 && !HasFailure(); ++night) {
    SCOPED_TRACE(fmt::format("night {}: {} shards at depth {}", night, split.count, split.depth));
    scan::Request request{.options = options};
    break_something(request);
    if (night < 4 && below(5) == 0) {
      index(request);
      request.index_file = twin;
      index(request);
    } else {
      expect_night_like_one_machines(request);
    }
    for (unsigned changes = below(7); changes > 0; --changes) change_something();
    write_file(at("README"), "Keeps the root from being empty.");
    if (below(3) == 0) change_the_split();
    if (below(6) == 0) options = any_options();
  }
  hooks.before = {};
  scan_and_merge({.options = options});
  EXPECT_EQ(difference_from(fresh_state({.options = options})), "");
}

// CKPTDB_TEST_SEEDS=1000 tries more.
int seed_count() {
  const char* wanted = std::getenv("CKPTDB_TEST_SEEDS");
  return wanted != nullptr ? std::stoi(wanted) : 16;
}

INSTANTIATE_TEST_SUITE_P(Seeds, MergedEqualsWhole, testing::Range(0, seed_count()));

}  // namespace
}  // namespace ckptdb::test
