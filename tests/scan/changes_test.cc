#include <random>

#include "support/archive.h"
#include "util/location.h"
#include "util/text.h"

namespace ckptdb::test {
namespace {

// After any sequence of changes and scans, the views are those of a fresh index.
class RandomChanges : public ArchiveTest, public testing::WithParamInterface<int> {
 protected:
  std::string one_of(const Lines& choices) { return choices.empty() ? "" : choices[random() % choices.size()]; }

  // Anything that is there now, or nothing.
  std::string any(const std::function<bool(const fs::directory_entry&)>& is_wanted, int most_depth = 9) {
    Lines paths;
    for (auto entry = fs::recursive_directory_iterator(root); entry != fs::end(entry); ++entry) {
      if (entry.depth() > 0 && entry.depth() <= most_depth && is_wanted(*entry)) paths.push_back(entry->path());
    }
    std::sort(paths.begin(), paths.end());
    return one_of(paths);
  }

  std::string any_file() {
    return any([](const fs::directory_entry& entry) { return !entry.is_symlink() && entry.is_regular_file(); });
  }

  std::string any_entry(int most_depth) {
    return any([](const fs::directory_entry& entry) { return entry.path().filename() != "keep"; }, most_depth);
  }

  // A free path, or nothing. The names make the layout rules meet: steps in steps, items in runs, runs in items.
  std::string new_path() {
    std::string path = at(one_of({"a", "b"}));
    for (auto depth = 1 + random() % 3; depth > 0; --depth) {
      if (fs::is_symlink(path) || fs::is_regular_file(path)) return "";
      path += "/" + one_of({"run", "run", "exp_1", "1", "2", "params", "checkpoint_3", "4.orbax-checkpoint-tmp"});
    }
    return fs::exists(fs::symlink_status(path)) ? "" : path;
  }

  void change_files() {
    const std::string fresh = new_path();
    const std::string file = any_file();
    const std::string entry = any_entry(3);
    const auto kind = random() % 12;
    if (kind < 4 && !fresh.empty()) {
      const std::string from = one_of({"tiny/1", "tiny/2/state", "flax-msgpack/checkpoint_2", "aggregated/all",
                                       "no-metadata/aggregated", "old-manager", "no-metadata/plain"});
      put(note("add " + from + " as", fresh), from);
    } else if (kind == 4 && !entry.empty()) {
      fs::remove_all(note("delete", entry));
    } else if (kind == 5 && !entry.empty() && !fresh.empty() && !is_within(fresh, entry)) {
      fs::create_directories(parent_of(fresh));
      fs::rename(entry, note("rename " + entry + " to", fresh));
    } else if (kind == 6 && !file.empty()) {
      fs::last_write_time(note("touch", file), fs::last_write_time(file) + std::chrono::hours(1));
    } else if (kind == 7 && !file.empty()) {
      broken.emplace_back(file, read_file(file));
      random() % 2 == 0 ? fs::resize_file(note("cut", file), fs::file_size(file) / 2)
                        : void(fs::remove(note("lose", file)));
    } else if (kind == 8 && !broken.empty()) {
      const auto& [path, content] = broken.back();
      std::error_code is_gone;
      if (fs::is_directory(parent_of(path), is_gone) && !fs::is_symlink(path) && !fs::is_directory(path)) {
        write_file(note("repair", path), content);
      }
      broken.pop_back();
    } else if (kind == 9 && !fresh.empty()) {
      const std::string target = one_of({entry, file, at("../outside"), at("../outside/1"), "nowhere"});
      if (!target.empty()) link(note("link to " + target + " from", fresh), target);
    } else if (kind >= 10 && !entry.empty() && !fs::is_symlink(entry) && fs::is_directory(entry)) {
      const std::string name = one_of({"config.json", "notes.txt", "_CHECKPOINT_METADATA"});
      write_file(note("write", entry + "/" + name), R"({"seed":)" + std::to_string(random()) + "}");
    }
  }

  scan::OptionChanges change_options(bool has_one_root) {
    scan::OptionChanges change;
    const auto kind = random() % 12;
    if (kind == 0) options.excludes = change.excludes = Lines{one_of({"", "2", "*/exp_1", "*.json", "d"})};
    if (kind == 1) options.labels = change.labels = Lines{one_of({"", "{team}", "{team}/{project}"})};
    if (kind == 2) options.roles = change.roles = Lines{one_of({"", "*head*=other"})};
    if (kind == 3) options.no_documents = change.no_documents = !options.no_documents.value_or(false);
    // Of two roots that link to one place, the first to get there keeps it, so history would show.
    if (kind >= 9 && has_one_root)
      options.follow_symlinks = change.follow_symlinks = !options.follow_symlinks.value_or(false);
    log += "options " + model::encode(options) + "\n";
    return change;
  }

  std::string note(const std::string& what, const std::string& path) {
    log += what + " " + path + "\n";
    return path;
  }

  std::mt19937 random{static_cast<unsigned>(GetParam())};
  scan::OptionChanges options;
  std::vector<std::pair<std::string, std::string>> broken;
  std::string log;
};

TEST_P(RandomChanges, LeaveTheViewsOfAFreshIndex) {
  put("../outside/1");
  for (const char* team : {"a", "b"}) fs::create_directories(at(team) + "/keep");
  Lines roots = {at("a"), at("b")};
  index({.roots = roots});
  for (int night = 0; night < 8; ++night) {
    for (auto changes = 1 + random() % 6; changes > 0; --changes) change_files();
    // Any path at all, so the scan may well be refused.
    if (const std::string part = any_entry(4); random() % 2 == 0 && !part.empty() && !fs::is_symlink(part)) {
      failure_of({.roots = {note("index", part)}});
    }
    scan::OptionChanges change = change_options(roots.size() == 1);
    if (roots.size() > 1 && random() % 4 == 0) {
      roots = {note("absorb into", root)};
      change = options;
    }
    index({.roots = roots, .options = change, .allow_empty = true});
    ASSERT_EQ(difference_from(fresh_state({.roots = roots, .options = options})), "") << log;
  }
}

INSTANTIATE_TEST_SUITE_P(Seeds, RandomChanges, testing::Range(0, 8));

}  // namespace
}  // namespace ckptdb::test
