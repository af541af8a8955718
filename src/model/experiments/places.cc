#include "model/experiments/places.h"

#include <algorithm>

#include "model/experiment.h"
#include "model/experiments/names.h"
#include "model/words.h"
#include "util/location.h"
#include "util/text.h"

namespace ckptdb::model {
namespace {

constexpr int kMostLevelsInJob = 3;

bool holds_many_jobs(std::string_view directory) {
  const std::string_view name = name_of(directory);
  return words::kSavesDirectory.has(name) || words::kJobsDirectory.has(name) || is_log_directory(name);
}

}  // namespace

// `*` stops at a slash here, since `runs/*` must not vouch for `runs/a/checkpoints`.
bool is_vouched_experiment(std::string_view directory, std::string_view root, const RootOptions& options) {
  return std::ranges::any_of(options.experiments, [&](std::string_view glob) {
    if (glob.starts_with("./")) glob.remove_prefix(2);
    while (glob.size() > 1 && glob.ends_with('/')) glob.remove_suffix(1);
    const bool is_absolute = glob.starts_with('/') || is_url(glob);
    const std::string_view path = is_absolute ? directory : relative_to(directory, root);
    if (!contains(glob, "/") && glob != "*") return glob_matches(std::string(glob), std::string(name_of(path)));
    const bool is_as_deep = contains(glob, "**") || std::ranges::count(glob, '/') == std::ranges::count(path, '/');
    return is_as_deep && path != "." && glob_matches(std::string(glob), std::string(path));
  });
}

Places::Holds Places::at(std::string_view directory) const {
  const auto found = folders.find(directory);
  return found != folders.end() ? found->second : Holds{};
}

void Places::finish() {
  for (const auto& [folder, holds] : folders) {
    if (!holds.logs) continue;
    std::string_view owner = folder;
    with_logs_.emplace(owner);
    for (int level = 0; level < 2 && !is_top(owner); ++level) {
      const std::string_view name = name_of(owner);
      if (!is_split_directory(name) && (!is_log_directory(name) || !telling_part(name).empty())) break;
      with_logs_.emplace(owner = parent_of(owner));
    }
  }
}

bool Places::has_logs(std::string_view directory) const { return with_logs_.contains(directory); }

bool Places::has_any_log_within(std::string_view directory) const {
  const auto has_log = [](const Holds& holds) { return holds.logs || holds.other_logs; };
  const std::string prefix = child_of(directory, "");
  for (auto one = folders.lower_bound(prefix); one != folders.end() && one->first.starts_with(prefix); ++one) {
    if (has_log(one->second)) return true;
  }
  return has_log(at(directory));
}

bool Places::is_only_run_in(std::string_view run, std::string_view directory) const {
  const std::string prefix = child_of(directory, "");
  for (auto other = runs.lower_bound(prefix); other != runs.end() && other->starts_with(prefix); ++other) {
    if (*other != run && !words::kStartingPoint.has_word_of(name_of(*other))) return false;
  }
  return true;
}

Home Places::home_of(std::string_view run, std::string_view root, const RootOptions& options) const {
  const auto is_below_root = [&](std::string_view directory) { return directory.size() > root.size(); };
  for (std::string_view above = run; !options.experiments.empty() && is_within(above, root); above = parent_of(above)) {
    if (is_vouched_experiment(above, root, options)) return {std::string(above), "--experiments vouches for it."};
    if (!is_below_root(above)) break;
  }
  const std::string_view by_name = experiment_of(run, root);
  Home fallback{std::string(by_name),
                by_name == run ? "No directory above the run has the configs or logs of this run alone."
                               : "A run that is called `checkpoints` or the like belongs to the directory above it."};
  if (has_logs(by_name) || at(by_name).marks_a_job || words::kStartingPoint.has_word_of(name_of(run))) return fallback;

  const std::size_t highest = highest_home_of(run).size();
  bool has_configs = false;
  std::string_view directory = run;
  for (int level = 0; level < kMostLevelsInJob && is_below_root(directory); ++level) {
    has_configs |= at(directory).configs && !words::kSavesDirectory.has(name_of(directory));
    directory = parent_of(directory);
    const Holds holds = at(directory);
    if (holds.marks_a_job && !has_configs)
      return {std::string(directory), "Hydra or a tracker made this directory for one job."};
    const bool has_records = holds.configs || has_logs(directory);
    if (directory.size() >= highest && has_records && !words::kSavesDirectory.has(name_of(directory))) {
      return directory == by_name
                 ? fallback
                 : Home{std::string(directory), "It has configs or logs, and the run below it is named for saves."};
    }
    if (level == 0 && !has_configs && has_logs(directory) && !holds_many_jobs(directory) &&
        is_only_run_in(run, directory))
      return {std::string(directory), "It has logs, and no other run lies below it."};
    if (has_logs(directory) && directory.size() < highest) break;
  }
  return fallback;
}

}  // namespace ckptdb::model
