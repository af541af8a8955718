#include "analysis/reclaim/config_holds.h"

#include <algorithm>
#include <deque>
#include <set>
#include <span>
#include <string_view>
#include <vector>

#include "analysis/reclaim/named_paths.h"
#include "db/queries/config_values.h"
#include "util/location.h"
#include "util/text.h"

namespace ckptdb::analysis {
namespace {

// A checkpoint, run or experiment that a path may name.
struct Target {
  std::string location;
  std::string experiment;
  bool is_checkpoint = false;
  std::multimap<std::int64_t, const Target*> steps{};  // The checkpoints of a run or experiment.
};

using Targets = std::vector<const Target*>;
using Parts = std::span<const std::string_view>;

std::size_t common_ending(Parts parts, std::string_view location) {
  std::size_t count = 0;
  for (; count < parts.size() && parts[parts.size() - 1 - count] == name_of(location); location = parent_of(location)) {
    ++count;
  }
  return count;
}

// Finds what a path names, although the machine that wrote it may have mounted the storage elsewhere.
class TargetFinder {
 public:
  explicit TargetFinder(db::Connection& index) {
    db::Statement row =
        index.prepare("SELECT checkpoint, run, experiment, root, step FROM checkpoints WHERE step NOT NULL");
    while (row.step()) {
      const std::string experiment = row.path(2);
      const std::string root = row.path(3);
      Target& checkpoint = target_at(row.path(0), experiment, root);
      checkpoint.is_checkpoint = true;
      checkpoint_names_.insert(name_of(checkpoint.location));
      for (const std::string& directory : std::set{row.path(1), experiment}) {
        target_at(directory, experiment, root).steps.emplace(row.integer(4), &checkpoint);
      }
      runs_by_experiment_[experiment].insert(row.path(1));
    }
  }

  [[nodiscard]] bool has_name(std::string_view name) const { return names_.contains(name); }

  [[nodiscard]] bool has_checkpoint_named_in(Parts parts) const {
    return std::ranges::any_of(parts, [&](std::string_view part) { return checkpoint_names_.contains(part); });
  }

  [[nodiscard]] std::set<std::string> runs_of(const std::string& experiment) const {
    const auto found = runs_by_experiment_.find(experiment);
    return found != runs_by_experiment_.end() ? found->second : std::set<std::string>();
  }

  // Adds what is at `location`, and the checkpoints that it lies in.
  void add_around(std::string_view location, Targets& found) const {
    for (std::string_view above = location; !is_top(above); above = parent_of(above)) {
      const auto target = by_location_.find(above);
      if (target != by_location_.end() && (above == location || target->second->is_checkpoint)) {
        found.push_back(target->second);
      }
    }
  }

  // Adds those whose locations end as `parts` do, from their experiment's name on or from their root on.
  void add_by_ending(Parts parts, Targets& found) const {
    for (std::size_t end = 1; end <= parts.size(); ++end) {
      if (!has_name(parts[end - 1])) continue;
      Targets matches;
      std::string ending;
      for (std::size_t start = end; start-- > 0;) {
        ending = start + 1 == end ? std::string(parts[start]) : child_of(parts[start], ending);
        add_closest(parts.first(end), ending, matches);
        if (const auto whole = by_path_in_root_.find(ending); whole != by_path_in_root_.end()) {
          matches.insert(matches.end(), whole->second.begin(), whole->second.end());
        }
      }
      std::ranges::copy_if(matches, std::back_inserter(found),
                           [&](const Target* one) { return one->is_checkpoint || end == parts.size(); });
    }
  }

 private:
  Target& target_at(const std::string& location, const std::string& experiment, const std::string& root) {
    if (const auto known = by_location_.find(location); known != by_location_.end()) return *known->second;
    Target& target = targets_.emplace_back(Target{location, experiment});
    by_location_.emplace(target.location, &target);
    names_.insert(name_of(target.location));
    by_path_from_experiment_[is_top(experiment) ? std::string(name_of(location))
                                                : std::string(relative_to(location, parent_of(experiment)))]
        .push_back(&target);
    const std::string path(is_within(location, root) ? relative_to(location, root) : "");
    if (contains(path, "/")) by_path_in_root_[path].push_back(&target);
    return target;
  }

  // Many experiments are called `seed_0`, and the directories above tell them apart.
  void add_closest(Parts parts, const std::string& ending, Targets& found) const {
    const auto alike = by_path_from_experiment_.find(ending);
    if (alike == by_path_from_experiment_.end()) return;
    std::map<std::size_t, Targets> by_length;
    for (const Target* one : alike->second) by_length[common_ending(parts, one->location)].push_back(one);
    found.insert(found.end(), by_length.rbegin()->second.begin(), by_length.rbegin()->second.end());
  }

  std::deque<Target> targets_;
  std::map<std::string_view, Target*> by_location_;
  std::set<std::string_view> names_;
  std::set<std::string_view> checkpoint_names_;
  std::map<std::string, Targets> by_path_from_experiment_;
  std::map<std::string, Targets> by_path_in_root_;
  std::map<std::string, std::set<std::string>> runs_by_experiment_;
};

bool is_key_of_one_step(std::string_view key) {
  const std::string name = lowercase(key);
  const auto ends_it = [&](std::string_view word) { return name.ends_with(word); };
  return std::ranges::any_of(std::initializer_list{"step", "epoch", "iter", "iteration", "checkpoint", "ckpt"},
                             ends_it);
}

class ConfigSearch {
 public:
  ConfigSearch(db::Connection& index, Symlinks symlinks) : finder_(index), symlinks_(symlinks) {
    db::for_each_config_value(index, [&](const db::ConfigValue& value) { read_value(value); });
  }

  NamedCheckpoints finish() && {
    for (const auto& [file, directory] : named_directories_) {
      for (const std::int64_t step : named_steps_[file]) name_step(*directory, step, file);
    }
    return std::move(named_);
  }

 private:
  void read_value(const db::ConfigValue& value) {
    if (const Amount number = parse_digits(value.text)) {
      if (!is_key_of_one_step(value.key)) return;
      named_steps_[value.file].insert(*number);
      if (contains(lowercase(value.key), "best") && !value.is_of_old_step) name_own_step(*number, value);
      return;
    }
    for (const std::string_view path : possible_paths_in(value.text)) {
      for (const Target* target : targets_of(path, value)) {
        // A run's steps may each name themselves, or the one before.
        const bool is_own = target->experiment == value.experiment;
        if (target->is_checkpoint && !(is_own && value.is_of_old_step)) named_.emplace(target->location, value.file);
        if (!is_own && contains(path, "/")) named_directories_.emplace(value.file, target);
      }
    }
  }

  // A trainer notes its best step, as in `best_step: 200`, and loads it when training ends.
  void name_own_step(std::int64_t step, const db::ConfigValue& value) {
    Targets experiments;
    finder_.add_around(value.experiment, experiments);
    for (const Target* experiment : experiments) name_step(*experiment, step, value.file);
  }

  void name_step(const Target& directory, std::int64_t step, const std::string& file) {
    const auto [first, end] = directory.steps.equal_range(step);
    for (auto one = first; one != end; ++one) named_.emplace(one->second->location, file);
  }

  [[nodiscard]] Targets targets_of(std::string_view text, const db::ConfigValue& value) const {
    const NamedPath path(text);
    const auto is_known = [&](std::string_view part) { return finder_.has_name(part); };
    if (all_digits(text) || std::ranges::none_of(path.parts, is_known)) return {};
    std::set<std::string> bases = {"/"};
    if (path.is_relative) {
      bases = finder_.runs_of(value.experiment);
      bases.insert({value.experiment, std::string(parent_of(value.file))});
    }
    const bool may_resolve =
        symlinks_ == Symlinks::resolve && !is_url(text) && finder_.has_checkpoint_named_in(path.parts);
    Targets found;
    for (const std::string& base : bases) {
      const std::string location = path.from(base);
      finder_.add_around(location, found);
      if (may_resolve && found.empty()) finder_.add_around(resolve_location(location), found);
    }
    // Any other relative path may be relative to the directory that the job ran in.
    if (found.empty() || !text.starts_with('.')) finder_.add_by_ending(path.parts, found);
    return found;
  }

  TargetFinder finder_;
  Symlinks symlinks_;
  NamedCheckpoints named_;
  std::set<std::pair<std::string, const Target*>> named_directories_;  // With the config that names each.
  std::map<std::string, std::set<std::int64_t>> named_steps_;          // By config.
};

}  // namespace

NamedCheckpoints checkpoints_named_by_configs(db::Connection& index, Symlinks symlinks) {
  return ConfigSearch(index, symlinks).finish();
}

}  // namespace ckptdb::analysis
