#include "analysis/reclaim/reclaim.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>
#include <utility>

#include "analysis/common/tensor_bytes.h"
#include "analysis/reclaim/candidates.h"
#include "analysis/reclaim/confirmation.h"
#include "analysis/reclaim/optimizer_state.h"
#include "analysis/reclaim/pointer_holds.h"
#include "analysis/reclaim/survivor_samples.h"
#include "analysis/reclaim/symlink_holds.h"
#include "db/queries/files.h"
#include "util/location.h"

namespace ckptdb::analysis {
namespace {

using model::Status;

// What a request asks of the planner's checkpoints.
struct Question {
  Question(db::Connection& index, std::span<const CheckpointRow> checkpoints,
           std::span<const db::StepFacts* const> facts, const ReclaimRequest& request)
      : rulebook(index, request.policy) {
    static const ReclaimRules kNoRules;
    for (std::size_t i = 0; i < checkpoints.size(); ++i) {
      const CheckpointRow& row = checkpoints[i];
      const PolicyRule* rule = rulebook.rule_for(row);
      const bool has_rules = rule != nullptr && rule->rules;
      is_wanted.push_back(has_rules && row.is_in_scope && (!request.owner || request.owner == row.owner));
      whole.add(row, facts[i], has_rules ? &*rule->rules : &kNoRules,
                is_wanted.back() && (!request.accepts || request.accepts(row.location)));
    }
  }

  // The caller fills in the sizes.
  [[nodiscard]] Reclaimable row_for(const Selection& selection, std::size_t position) const {
    const CheckpointRow* row = selection.originals[position];
    const CheckpointRow* survivor = selection.decisions[position].survivor;
    const Reason of_whole = row->status == Status::incomplete ? Reason::abandoned : Reason::superseded;
    return {row->location,
            &selection == &whole ? of_whole : Reason::optimizer,
            row,
            survivor != nullptr ? selection.originals[selection.position_of(*survivor)] : nullptr,
            rulebook.rule_for(*row),
            row->written_at,
            row->file_bytes,
            0};
  }

  Rulebook rulebook;
  std::vector<bool> is_wanted;
  Selection whole;
};

class PlanBuilder {
 public:
  PlanBuilder(db::Connection& index, Question& question, const ReclaimRequest& request)
      : index_(index), question_(question), request_(request) {}

  ReclaimPlan build(std::span<const db::Pointer> pointers) && {
    add_checkpoints(prove(question_.whole, pointers));
    OptimizerChoice optimizers(index_, question_.whole, question_.is_wanted, request_);
    const Confirmation confirmation = prove(optimizers.selection(), pointers);
    optimizers.hold_with_their_weights();
    add_optimizers(optimizers.selection(), confirmation);
    count_optimizer_state();
    return std::move(plan_);
  }

 private:
  Confirmation prove(Selection& selection, std::span<const db::Pointer> pointers) {
    samples_.choose_candidates(selection);
    hold_what_is_pointed_at(pointers, selection);
    Confirmation confirmation = confirm_on_storage(selection, storages_, request_);
    // This follows the confirmation, so that a changed run is reported as changed, and not as a failed sample.
    samples_.hold_what_is_not_proved(selection);
    // Symlinks come last, since listing the runs on storage may have found some that are newer than the scan.
    SymlinkHolds holds(selection);
    confirmation.symlinks.merge(holds.apply_indexed_targets(index_));
    holds.apply_current_targets(confirmation.symlinks);
    hold_what_is_pointed_at(pointers, selection);

    for (const MismatchedRun& run : confirmation.mismatched_runs) {
      if (mismatched_.insert(run.run).second) plan_.mismatched_runs.push_back(run);
    }
    for (const auto& [position, state] : confirmation.checkpoints) {
      if (selection.facts[position]->is_good)
        plan_.stamps.emplace(selection.originals[position]->location, state.files.stamp.text());
    }
    return confirmation;
  }

  void add_checkpoints(const Confirmation& confirmation) {
    const Selection& whole = question_.whole;
    for (std::size_t i = 0; i < whole.rows.size(); ++i) {
      const CheckpointRow& row = *whole.originals[i];
      const Decision& decision = whole.decisions[i];
      if (row.is_in_scope)
        plan_.choices.emplace(row.location, ReclaimPlan::Choice{question_.rulebook.rule_for(row), decision.kept_for});
      if (decision.held) plan_.held[decision.held->hold].push_back({row.location, decision.held->detail});
      if (decision.held || decision.is_candidate) told_of_.insert(row.id);
      if (!decision.is_candidate) continue;
      const CheckpointState& state = confirmation.checkpoints.at(i);
      add_row(question_.row_for(whole, i), state.files, state).file_bytes = row.file_bytes;
    }
  }

  void add_optimizers(Selection& selection, const Confirmation& confirmation) {
    std::vector<std::pair<std::size_t, std::vector<db::SizedItem>>> candidates;
    for (std::size_t i = 0; i < selection.rows.size(); ++i) {
      if (selection.decisions[i].is_candidate && selection.facts[i]->has_optimizer)
        candidates.emplace_back(i, db::optimizer_items_of(index_, selection.rows[i].id));
    }
    std::vector<tl::expected<std::vector<FilesAt>, Held>> found(candidates.size());
    const auto separate = [&](std::size_t i) {
      const CheckpointRow& row = selection.rows[candidates[i].first];
      found[i] = separate_optimizer(selection.step_of(row), candidates[i].second, storages_.of(row.location),
                                    confirmation.checkpoints.at(candidates[i].first).device);
    };
    if (!candidates.empty()) Workers().run(candidates.size(), storages_.suitable_jobs(), separate, [] {});
    for (std::size_t i = 0; i < candidates.size(); ++i) {
      const std::size_t position = candidates[i].first;
      if (!found[i]) selection.decisions[position].held = found[i].error();
      for (const FilesAt& files : found[i].value_or(std::vector<FilesAt>()))
        add_row(question_.row_for(selection, position), files, confirmation.checkpoints.at(position));
    }
    for (std::size_t i = 0; i < selection.rows.size(); ++i) {
      const std::optional<Held>& held = selection.decisions[i].held;
      if (held && selection.facts[i]->has_optimizer && !told_of_.contains(selection.rows[i].id))
        plan_.held[held->hold].push_back({selection.rows[i].location, held->detail, true});
    }
  }

  Reclaimable& add_row(Reclaimable row, const FilesAt& files, const CheckpointState& state) {
    row.path = files.path;
    row.written_at = std::max(row.written_at, state.modified_at);
    row.file_bytes = files.bytes;
    row.freed_bytes = files.unshared_bytes;
    for (const HardLink& link : files.hard_links)
      row.freed_bytes = saturating_plus(row.freed_bytes, freed_.by_deleting(link));
    row.stamp = files.stamp.text();
    if (const Amount seen = scans_.last_scan(storages_.of(row.path).root()))
      plan_.oldest_scan_at = std::min(plan_.oldest_scan_at.value_or(*seen), *seen);
    return plan_.reclaimable.emplace_back(std::move(row));
  }

  void count_optimizer_state() {
    const Selection& whole = question_.whole;
    TensorBytes tensors(index_);
    for (std::size_t i = 0; i < whole.rows.size(); ++i) {
      const CheckpointRow& row = whole.rows[i];
      if (!row.is_in_scope || row.is_latest || row.status != Status::complete || whole.decisions[i].is_candidate ||
          whole.rules[i]->keep_optimizer)
        continue;
      const std::int64_t bytes = tensors.by_role(row.id)["optimizer"];
      plan_.optimizer_checkpoints += bytes > 0 ? 1 : 0;
      plan_.optimizer_bytes = saturating_plus(plan_.optimizer_bytes, bytes);
    }
  }

  db::Connection& index_;
  Question& question_;
  const ReclaimRequest& request_;
  Storages storages_{index_};
  SurvivorSamples samples_{index_, request_, storages_};
  const ScanTimes scans_{index_};
  FreedBytes freed_;
  std::set<std::string> mismatched_;
  std::set<std::int64_t> told_of_;  // The checkpoints that are listed or held back as a whole.
  ReclaimPlan plan_;
};

// Whether the last scan missed part of the run, in which case plan() could not confirm it on storage.
bool was_not_seen_whole(std::span<const CheckpointRow> run, const std::set<std::string_view>& gaps) {
  for (std::string_view above = run.front().run(); !gaps.empty(); above = parent_of(above)) {
    if (gaps.contains(above)) return true;
    if (is_top(above)) break;
  }
  return std::ranges::any_of(run, [&](const CheckpointRow& one) {
    return one.status == Status::complete && (!one.fingerprint || gaps.contains(one.location));
  });
}

// Returns the positions of the candidates.
std::vector<std::size_t> decide_from_index(db::Connection& index, Selection& selection,
                                           std::span<const db::Pointer> pointers, const ReclaimRequest& request) {
  choose_candidates(index, selection, selection.rows, request);
  SymlinkHolds(selection).apply_indexed_targets(index);
  hold_what_is_pointed_at(pointers, selection);
  const std::vector<std::string> unlisted = db::load_listing_failures(index).other_locations;
  const std::set<std::string_view> gaps(unlisted.begin(), unlisted.end());
  std::vector<std::size_t> candidates;
  for (const std::span<const CheckpointRow> run : by_run(selection.rows)) {
    if (was_not_seen_whole(run, gaps)) continue;
    for (const CheckpointRow& row : run) {
      if (selection.decision_for(row).is_candidate) candidates.push_back(selection.position_of(row));
    }
  }
  return candidates;
}

}  // namespace

std::string ReclaimPlan::why_not_listed(std::string_view checkpoint, bool is_about_optimizer) const {
  for (const auto& [hold, checkpoints] : held) {
    const auto found = std::ranges::find(checkpoints, checkpoint, &HeldCheckpoint::location);
    if (found == checkpoints.end() || (found->is_optimizer && !is_about_optimizer)) continue;
    return fmt::format("It is held back as one {}{}. {}", info_of(hold).why,
                       found->detail.empty() ? "" : fmt::format(" ({})", found->detail), info_of(hold).overrule);
  }
  const auto mismatch = std::ranges::find(mismatched_runs, parent_of(checkpoint), &MismatchedRun::run);
  if (mismatch != mismatched_runs.end()) return fmt::format("Its run is not as indexed: {}.", mismatch->why);
  const auto choice = choices.find(checkpoint);
  if (choice == choices.end()) return "It is no checkpoint of the index.";
  const auto& [rule, kept_for] = choice->second;
  if (rule == nullptr) return "No rule matches it, so it is kept.";
  if (!rule->rules) return "Its rule keeps all.";
  if (is_about_optimizer) return "Its rule keeps its optimizer state, or it has none of its own.";
  return kept_for.empty() ? "Its rule keeps it." : fmt::format("Its rule keeps it, since {}.", kept_for);
}

ReclaimPlanner::ReclaimPlanner(db::Connection& index, const Scope& scope)
    : index_(index), checkpoints_(load_checkpoint_rows(index, scope)), pointers_(db::load_pointers(index)) {
  const auto shared = [&](db::StepFacts facts) { return &*distinct_facts_.insert(std::move(facts)).first; };
  for (const CheckpointRow& checkpoint : checkpoints_)
    facts_.push_back(shared(db::step_facts_of(index, checkpoint.id)));
  // A save that was killed early lacks the files that make its step certain, so it borrows that from its series.
  for (const std::span<const CheckpointRow> series : by_series(checkpoints_)) {
    const auto facts = std::span(facts_).subspan(series.data() - checkpoints_.data(), series.size());
    if (std::ranges::none_of(facts, &db::StepFacts::step_is_certain)) continue;
    for (std::size_t i = 0; i < series.size(); ++i) {
      if (series[i].status != Status::incomplete) continue;
      db::StepFacts certain = *facts[i];
      certain.step_is_certain = true;
      facts[i] = shared(std::move(certain));
    }
  }
}

std::vector<Reclaimable> ReclaimPlanner::estimate(const ReclaimRequest& request) const {
  Question question(index_, checkpoints_, facts_, request);
  std::vector<Reclaimable> rows;
  FreedBytes freed;
  for (const std::size_t position : decide_from_index(index_, question.whole, pointers_, request)) {
    Reclaimable& row = rows.emplace_back(question.row_for(question.whole, position));
    row.freed_bytes = freed.by_deleting(index_, row.path, row.file_bytes);
  }
  OptimizerChoice optimizers(index_, question.whole, question.is_wanted, request);
  const std::vector<std::size_t> candidates = decide_from_index(index_, optimizers.selection(), pointers_, request);
  optimizers.hold_with_their_weights();
  for (const std::size_t position : candidates) {
    if (!optimizers.selection().decisions[position].is_candidate) continue;
    Reclaimable row = question.row_for(optimizers.selection(), position);
    // The index does not say which item a linked file belongs to, so each may be the optimizer's.
    std::int64_t linked_bytes = 0;
    db::for_each_linked_file_of(index_, row.path, [&](const db::LinkedFile& file) { linked_bytes += file.bytes; });
    for (const db::SizedItem& item : db::optimizer_items_of(index_, row.checkpoint->id)) {
      row.path = item.location;
      row.file_bytes = item.file_bytes;
      row.freed_bytes = std::max<std::int64_t>(item.file_bytes - linked_bytes, 0);
      rows.push_back(row);
    }
  }
  return rows;
}

ReclaimPlan ReclaimPlanner::plan(const ReclaimRequest& request) const {
  Question question(index_, checkpoints_, facts_, request);
  return PlanBuilder(index_, question, request).build(pointers_);
}

std::vector<std::string> names_in(db::Connection& index, const Scope& scope, std::string_view column,
                                  std::string_view view) {
  db::Statement select = index.prepare(fmt::format("SELECT DISTINCT {0} FROM {1} WHERE {0} NOT NULL AND {2} ORDER BY 1",
                                                   column, view, scope.condition("checkpoint")));
  std::vector<std::string> names;
  for (select.with(scope.parameter()); select.step();) names.emplace_back(select.text(0));
  return names;
}

}  // namespace ckptdb::analysis
