#include "analysis/reclaim/policy.h"

#include <fmt/format.h>

#include <algorithm>

#include "util/location.h"
#include "util/text.h"

namespace ckptdb::analysis {
namespace {

std::vector<std::string> names_in_path(std::string_view path) {
  std::vector<std::string> names;
  for (const std::string_view name : split(path, '/')) {
    if (!name.empty() && name != ".") names.emplace_back(name);
  }
  return names;
}

class RuleMatcher {
 public:
  explicit RuleMatcher(db::Connection& index)
      : index_(index), runs_(index.prepare(R"(
          SELECT run, r.root, coalesce(e.owner, r.owner) FROM runs AS r LEFT JOIN experiments AS e USING (experiment))")) {
    for (db::Statement row = index.prepare("SELECT run, name, value FROM labels"); row.step();)
      labels_[row.path(0)].emplace(row.text(1), row.text(2));
  }

  bool next_run() {
    if (!runs_.step()) return false;
    run_ = runs_.path(0);
    root_ = runs_.path(1);
    return true;
  }

  [[nodiscard]] const std::string& run() const { return run_; }

  // Someone who writes a checkpoint's path or owner into a rule that keeps all must not lose that checkpoint.
  bool matches(const PolicyRule& rule) {
    const auto fits_owner = [&](const std::optional<std::string>& owner) {
      return rule.owners.empty() || std::ranges::count(rule.owners, owner) > 0;
    };
    const auto fits = [&](const std::string& glob) { return fits_glob(glob, rule); };
    return std::ranges::includes(labels_[run_], rule.labels) &&
           (fits_owner(runs_.optional_text(2)) ||
            std::ranges::any_of(kept_checkpoints(rule), fits_owner, &Save::owner)) &&
           (rule.paths.empty() || std::ranges::any_of(rule.paths, fits));
  }

  bool fits_glob(const std::string& glob, const PolicyRule& rule) {
    const auto fits = [&](std::string_view location) {
      if (glob.starts_with('/') || is_url(glob)) return covers(glob, location);
      return covers(glob, is_within(location, root_) ? relative_to(location, root_) : ".");
    };
    return fits(run_) || std::ranges::any_of(kept_checkpoints(rule), fits, &Save::location);
  }

 private:
  struct Save {
    std::string location;
    std::optional<std::string> owner;
  };

  // Empty unless the rule keeps all.
  std::span<const Save> kept_checkpoints(const PolicyRule& rule) {
    if (rule.rules) return {};
    if (checkpoints_.empty() || parent_of(checkpoints_.front().location) != run_) {
      checkpoints_.clear();
      db::Statement& row = index_.cached("SELECT checkpoint, owner FROM checkpoints WHERE run = ?");
      for (row.with(db::Path{run_}); row.step();) checkpoints_.push_back({row.path(0), row.optional_text(1)});
    }
    return checkpoints_;
  }

  db::Connection& index_;
  db::Statement runs_;
  std::map<std::string, std::map<std::string, std::string>> labels_;  // By run.
  std::string run_;
  std::string root_;
  std::vector<Save> checkpoints_;
};

struct UseOfRules {
  std::set<const PolicyRule*> deciding;
  std::set<const PolicyRule*> matching;
  std::set<const std::string*> fitting;  // Globs.
};

std::vector<std::string> warnings_about(const Policy& policy, const UseOfRules& use) {
  std::vector<std::string> warnings;
  for (const PolicyRule& rule : policy.rules) {
    const std::string place = policy.place_of(rule);
    if (!use.deciding.contains(&rule)) {
      const char* where = use.matching.contains(&rule) ? "that an earlier rule does not decide" : "in the index";
      warnings.push_back(fmt::format("{}: this rule matches nothing {}.", place, where));
      continue;
    }
    for (const std::string& glob : rule.paths) {
      if (!use.fitting.contains(&glob))
        warnings.push_back(fmt::format("{}: the path '{}' matches nothing in the index.", place, glob));
    }
  }
  return warnings;
}

}  // namespace

std::string Policy::place_of(const PolicyRule& rule) const { return fmt::format("{}:{}", file, rule.line); }

bool covers(std::string_view glob, std::string_view path) {
  const std::vector<std::string> names = names_in_path(path);
  // reached[n] is true if the patterns so far can match the first n names.
  std::vector<bool> reached(names.size() + 1);
  reached[0] = true;
  for (const std::string& pattern : names_in_path(glob)) {
    std::vector<bool> next = {pattern == "**" && reached[0]};
    for (std::size_t n = 0; n < names.size(); ++n) {
      // A name with brackets is also matched as it is written.
      const auto fits = [&] { return pattern == names[n] || glob_matches(pattern, names[n]); };
      next.push_back(pattern == "**" ? next[n] || reached[n + 1] : reached[n] && fits());
    }
    reached = std::move(next);
  }
  return std::ranges::count(reached, true) > 0;
}

Rulebook::Rulebook(db::Connection& index, const Policy& policy) {
  if (policy.file.empty()) {
    for_all_ = &policy.rules.at(0);
    return;
  }
  UseOfRules use;
  for (RuleMatcher matcher(index); matcher.next_run();) {
    for (const PolicyRule& rule : policy.rules) {
      for (const std::string& glob : rule.paths) {
        if (!use.fitting.contains(&glob) && matcher.fits_glob(glob, rule)) use.fitting.insert(&glob);
      }
      const bool is_decided = by_run_.contains(matcher.run());
      if ((is_decided && use.matching.contains(&rule)) || !matcher.matches(rule)) continue;
      use.matching.insert(&rule);
      if (by_run_.emplace(matcher.run(), &rule).second) use.deciding.insert(&rule);
    }
  }
  warnings_ = warnings_about(policy, use);
}

const PolicyRule* Rulebook::rule_for(const CheckpointRow& checkpoint) const {
  const auto found = by_run_.find(checkpoint.run());
  return found != by_run_.end() ? found->second : for_all_;
}

}  // namespace ckptdb::analysis
