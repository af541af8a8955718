#include "analysis/reclaim/explanation.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "db/queries/files.h"
#include "util/location.h"
#include "util/text.h"

namespace ckptdb::analysis {
namespace {

Explanation describe_rule(const PolicyRule* rule, const Policy& policy) {
  if (rule == nullptr) return {"rule", std::nullopt, fmt::format("No rule of {} matches its run.", policy.file)};
  return {"rule", policy.place_of(*rule),
          rule->rules ? fmt::format("It is the first rule that matches its run, and stands for {}.", rule->words)
                      : "It is the first rule that matches its run, and keeps all."};
}

Explanation describe_fate(const std::string& checkpoint, const ReclaimPlan& plan) {
  std::vector<std::string_view> optimizer_paths;
  for (const Reclaimable& row : plan.reclaimable) {
    if (row.checkpoint->location != checkpoint) continue;
    if (row.reason == Reason::optimizer) {
      optimizer_paths.push_back(row.path == checkpoint ? name_of(row.path) : relative_to(row.path, checkpoint));
      continue;
    }
    return {"reclaim", to_string(row.reason),
            row.reason == Reason::abandoned ? "The save never finished, and no job has written to it for a day."
                                            : fmt::format("Its rule does not keep it, and {} has all that it has.",
                                                          name_of(row.survivor->location))};
  }
  if (optimizer_paths.empty()) return {"reclaim", "kept", plan.why_not_listed(checkpoint)};
  return {"reclaim", to_string(Reason::optimizer),
          fmt::format("{} Only {} can go, by keep-optimizer.", plan.why_not_listed(checkpoint),
                      joined(optimizer_paths, ", "))};
}

}  // namespace

std::vector<Explanation> explain_reclaim(db::Connection* index, const std::string& location,
                                         const ReclaimRequest& request) {
  if (index == nullptr ||
      (!db::has_checkpoint_within(*index, location) && !db::indexed_checkpoint_around(*index, location)))
    return {{"reclaim", std::nullopt, "The index has no checkpoint here. Rules need one, so run `ckptdb index`."}};
  Scope scope = resolve_scope(*index, location);
  const std::string asked = *scope.location;
  std::vector<Explanation> rows;
  if (!request.policy.file.empty()) {
    const Rulebook rulebook(*index, request.policy);
    std::set<const PolicyRule*> named;
    for (const CheckpointRow& row : load_checkpoint_rows(*index, scope)) {
      const bool is_asked = scope.is_checkpoint ? row.location == asked : row.is_in_scope;
      if (is_asked && named.insert(rulebook.rule_for(row)).second)
        rows.push_back(describe_rule(rulebook.rule_for(row), request.policy));
    }
  }
  if (!scope.is_checkpoint) return rows;
  // What happens to one checkpoint depends on which others of its run go.
  scope.location = parent_of(asked);
  const ReclaimPlanner planner(*index, scope);
  ReclaimRequest for_run = request;
  for_run.accepts = [&](const std::string& path) {
    return parent_of(path) == parent_of(asked) || is_within(path, asked);
  };
  rows.push_back(describe_fate(asked, planner.plan(for_run)));
  return rows;
}

}  // namespace ckptdb::analysis
