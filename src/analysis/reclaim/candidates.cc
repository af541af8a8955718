#include "analysis/reclaim/candidates.h"

#include <algorithm>
#include <cmath>

#include "analysis/common/abandoned.h"
#include "util/location.h"

namespace ckptdb::analysis {
namespace {

using model::Status;

Contender as_contender(db::Connection& index, const CheckpointRow& checkpoint, const KeepRules& rules) {
  Contender contender{*checkpoint.step};
  db::Statement& select = index.cached("SELECT value, non_finite FROM _metric WHERE checkpoint_id = ? AND name = ?");
  for (const BestRule& rule : rules.best) {
    std::optional<double>& value = contender.metrics.emplace_back();
    if (!select.with(checkpoint.id, rule.metric).step()) continue;
    const std::string_view non_finite = select.text(1);
    value = select.real(0).value_or(non_finite == "inf" ? HUGE_VAL : non_finite == "-inf" ? -HUGE_VAL : NAN);
  }
  return contender;
}

// Marks what the rules do not ask for, before any safeguard.
void apply_rules(db::Connection& index, std::span<const CheckpointRow> series, const KeepRules& rules,
                 std::span<Choice> choices) {
  std::vector<Contender> contenders;
  std::vector<std::size_t> places;
  for (std::size_t i = 0; i < series.size(); ++i) {
    const CheckpointRow& one = series[i];
    if (one.status == Status::complete && one.step && !rules.empty()) {
      contenders.push_back(as_contender(index, one, rules));
      places.push_back(i);
    } else {
      choices[i].is_candidate = one.status == Status::incomplete || !rules.empty();
    }
  }
  const std::vector<bool> kept = kept_by(rules, contenders);
  const std::vector<bool> kept_anyway = kept_by({rules.last, rules.every}, contenders);
  for (std::size_t i = 0; i < contenders.size(); ++i) {
    Choice& choice = choices[places[i]];
    choice.is_candidate = !kept[i] && !series[places[i]].is_latest;
    const auto& metrics = contenders[i].metrics;
    if (!kept_anyway[i] && std::count(metrics.begin(), metrics.end(), std::nullopt) > 0)
      choice.hold = Hold::lacks_metric;
  }
}

std::optional<Hold> hold_in_index(db::Connection& index, const CheckpointRow& checkpoint, const ReclaimRequest& request,
                                  const std::string& index_file) {
  const auto exists = [&](const std::string& sql, const auto& parameter) {
    return index.cached(sql).integer_for(parameter).has_value();
  };
  const db::Path path{checkpoint.location};
  const bool is_unfinished = checkpoint.status == Status::incomplete;
  if (!checkpoint.step) return Hold::no_step;
  if (checkpoint.status == Status::unreadable) return Hold::unreadable;
  if (!is_unfinished && checkpoint.status != Status::complete) return Hold::damaged_or_no_data;
  if (is_too_recent(checkpoint, checkpoint.written_at, request)) return Hold::recent;
  if (exists("SELECT 1 FROM _problem WHERE checkpoint_id = ? AND severity = 'error'", checkpoint.id)) {
    return Hold::unreadable;
  }
  if (is_unfinished &&
      exists("SELECT 1 FROM _item WHERE checkpoint_id = ? AND status != 'incomplete'", checkpoint.id)) {
    return Hold::has_finished_item;
  }
  if (exists("SELECT 1 FROM _root WHERE " + db::within("path"), path)) return Hold::contains_root;
  if (exists("SELECT 1 FROM _checkpoint WHERE path != ?1 AND " + db::within("path"), path))
    return Hold::contains_checkpoint;
  // `step_9/shard_0` looks like a step, and may be a part of `step_9`.
  if (db::indexed_checkpoint_around(index, checkpoint.run())) return Hold::inside_checkpoint;
  if (is_within(index_file, checkpoint.location)) return Hold::contains_index;
  return std::nullopt;
}

}  // namespace

bool is_too_recent(const CheckpointRow& checkpoint, std::int64_t written_at, const ReclaimRequest& request) {
  return is_recent(written_at, request.now, request.older_than_seconds.value_or(kRecentSeconds)) ||
         (checkpoint.status == Status::incomplete && !is_abandoned(written_at, request.now));
}

std::vector<Choice> choose_candidates(db::Connection& index, std::span<const CheckpointRow> checkpoints,
                                      const ReclaimRequest& request) {
  std::vector<Choice> choices(checkpoints.size());
  for (const std::span<const CheckpointRow> series : by_series(checkpoints)) {
    apply_rules(index, series, request.rules, std::span(choices).subspan(series.data() - checkpoints.data()));
  }
  const std::string index_file = resolve_location(request.index_file);
  for (std::size_t i = 0; i < checkpoints.size(); ++i) {
    Choice& choice = choices[i];
    if (!checkpoints[i].is_in_scope) choice = {};
    if (choice.is_candidate) choice.hold = hold_in_index(index, checkpoints[i], request, index_file);
    choice.is_candidate &= !choice.hold;
  }
  return choices;
}

}  // namespace ckptdb::analysis
