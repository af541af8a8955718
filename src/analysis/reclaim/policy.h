#pragma once

#include <map>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <unordered_map>
#include <vector>

#include "analysis/common/checkpoint_row.h"
#include "analysis/reclaim/holds.h"
#include "analysis/reclaim/retention.h"

// Says which rules apply to which run.
namespace ckptdb::analysis {

// The options of `reclaim` that choose what stays.
struct ReclaimRules {
  KeepRules keep{};
  Amount keep_optimizer{};
  Amount older_than_seconds{};  // Replaces kRecentSeconds, but never lowers it for an unfinished save.
  bool all_formats = false;     // Also list what neither Orbax nor Flax wrote.
  std::set<Hold> overruled{};
  bool spares_only_weights_of_best = false;  // The rules choose optimizer state, which loading a best does not need.

  [[nodiscard]] bool heeds(model::MentionKind pointer) const {
    return !spares_only_weights_of_best || pointer != model::MentionKind::best;
  }
};

// A rule matches a run that fits one of its paths, one of its owners and all of its labels.
struct PolicyRule {
  std::optional<ReclaimRules> rules;  // Null keeps everything.
  std::string words{};                // The same rules, as options for a shell.
  std::vector<std::string> paths{};
  std::vector<std::string> owners{};
  std::map<std::string, std::string> labels{};
  std::int64_t line = 0;  // In the policy's file.
};

// The options on a command line make a policy with no file, whose one rule matches every run.
struct Policy {
  std::vector<PolicyRule> rules;
  std::string file{};
  std::string text{};  // As TOML.

  [[nodiscard]] std::string place_of(const PolicyRule& rule) const;  // Such as `lab.toml:7`.
};

// Whether the glob matches the path or a directory above it. `*` stays within one name, and `**` spans any number.
bool covers(std::string_view glob, std::string_view path);

// The first rule that matches each run of an index. It must not outlive the policy.
class Rulebook {
 public:
  Rulebook(db::Connection& index, const Policy& policy);

  // Null if no rule matches.
  [[nodiscard]] const PolicyRule* rule_for(const CheckpointRow& checkpoint) const;

  // A sentence for each rule that decides nothing, and each path that matches nothing.
  [[nodiscard]] const std::vector<std::string>& warnings() const { return warnings_; }

 private:
  const PolicyRule* for_all_ = nullptr;
  std::map<std::string, const PolicyRule*, std::less<>> by_run_;
  std::vector<std::string> warnings_;
};

}  // namespace ckptdb::analysis
