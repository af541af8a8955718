#include "analysis/reclaim/candidates.h"

#include <algorithm>

#include "analysis/reclaim/index_holds.h"
#include "db/queries/metrics.h"
#include "util/location.h"

namespace ckptdb::analysis {
namespace {

using model::Status;

bool counts_for_keep_rules(const CheckpointRow& checkpoint) {
  return checkpoint.status == Status::complete && checkpoint.step;
}

SavedStep saved_step_of(db::Connection& index, const CheckpointRow& checkpoint, const KeepRules& rules) {
  SavedStep saved{*checkpoint.step};
  for (const BestRule& rule : rules.best) saved.metrics.push_back(db::metric_of(index, checkpoint.id, rule.metric));
  return saved;
}

bool lacks_a_metric(const SavedStep& saved) {
  return std::find(saved.metrics.begin(), saved.metrics.end(), std::nullopt) != saved.metrics.end();
}

// With no keep rule, only unfinished saves are candidates.
void apply_keep_rules(db::Connection& index, std::span<const CheckpointRow> series, const KeepRules& rules,
                      std::span<Decision> decisions) {
  std::vector<SavedStep> steps;
  std::vector<std::size_t> positions;
  for (std::size_t i = 0; i < series.size(); ++i) {
    if (!rules.empty() && counts_for_keep_rules(series[i])) {
      steps.push_back(saved_step_of(index, series[i], rules));
      positions.push_back(i);
    } else {
      decisions[i].is_candidate = series[i].status == Status::incomplete || !rules.empty();
    }
  }
  const std::vector<bool> kept = kept_by(rules, steps);
  const std::vector<bool> kept_for_its_step = kept_by({rules.last, rules.every}, steps);
  for (std::size_t i = 0; i < steps.size(); ++i) {
    Decision& decision = decisions[positions[i]];
    decision.is_candidate = !kept[i] && !series[positions[i]].is_latest;
    if (!kept_for_its_step[i] && lacks_a_metric(steps[i])) decision.hold = Hold::lacks_metric;
  }
}

}  // namespace

std::vector<Decision> choose_candidates(db::Connection& index, std::span<const CheckpointRow> checkpoints,
                                        const ReclaimRequest& request) {
  std::vector<Decision> decisions(checkpoints.size());
  for (const std::span<const CheckpointRow> series : by_series(checkpoints)) {
    apply_keep_rules(index, series, request.rules, std::span(decisions).subspan(series.data() - checkpoints.data()));
  }
  const HoldContext context{index, request, resolve_location(request.index_file)};
  for (std::size_t i = 0; i < checkpoints.size(); ++i) {
    Decision& decision = decisions[i];
    if (!checkpoints[i].is_in_scope) decision = {};
    if (decision.is_candidate) decision.hold = first_hold_in_index(checkpoints[i], context);
    decision.is_candidate &= !decision.hold;
  }
  return decisions;
}

}  // namespace ckptdb::analysis
