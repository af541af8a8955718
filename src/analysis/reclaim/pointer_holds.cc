#include "analysis/reclaim/pointer_holds.h"

#include <map>
#include <unordered_map>

namespace ckptdb::analysis {
namespace {

Hold hold_for(const db::Pointer& pointer) {
  using enum model::MentionKind;
  const bool is_from_save = pointer.source_id && (pointer.kind == base || pointer.is_in_own_experiment);
  return is_from_save || pointer.kind == best || pointer.kind == tracker ? Hold::pointed_at : Hold::named_by_config;
}

}  // namespace

void hold_what_is_pointed_at(std::span<const db::Pointer> pointers, Selection& selection) {
  using enum model::MentionKind;
  const std::vector<CheckpointRow>& checkpoints = selection.rows;
  std::vector<Decision>& decisions = selection.decisions;
  std::unordered_map<std::int64_t, Decision*> by_id;
  for (std::size_t i = 0; i < checkpoints.size() && !pointers.empty(); ++i)
    by_id.emplace(checkpoints[i].id, &decisions[i]);

  // A pointer to `model_200.pt` also needs `optimizer_200.pt`.
  std::multimap<std::pair<std::string_view, std::pair<Amount, Amount>>, Decision*> by_step;
  const auto step_of = [&](const Decision* decision) {
    const CheckpointRow& row = checkpoints[decision - decisions.data()];
    return std::pair(row.run(), row.position());
  };
  for (const auto& [id, decision] : by_id) {
    if (decision->is_candidate) by_step.emplace(step_of(decision), decision);
  }

  // Each step may name the one before, so a step that stays only for a pointer passes on nothing but its base.
  const auto counts = [&](const db::Pointer& pointer) {
    const auto source = pointer.source_id ? by_id.find(*pointer.source_id) : by_id.end();
    if (source == by_id.end() || !pointer.is_in_own_experiment) return true;
    const Decision& decision = *source->second;
    return !decision.is_candidate &&
           (pointer.kind == base || !decision.held || decision.held->hold != Hold::pointed_at);
  };
  for (bool has_changed = true; std::exchange(has_changed, false);) {
    for (const db::Pointer& pointer : pointers) {
      const auto target = by_id.find(pointer.target_id);
      const Hold hold = hold_for(pointer);
      if (target == by_id.end() || !target->second->is_candidate || !counts(pointer)) continue;
      const ReclaimRules& rules = *selection.rules[target->second - decisions.data()];
      if (rules.overruled.contains(hold) || !rules.heeds(pointer.kind)) continue;
      for (auto [same, end] = by_step.equal_range(step_of(target->second)); same != end; ++same) {
        if (same->second->is_candidate) *same->second = {.held = Held{hold, pointer.source}};
      }
      has_changed = true;
    }
  }
}

}  // namespace ckptdb::analysis
