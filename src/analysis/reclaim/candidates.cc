#include "analysis/reclaim/candidates.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <ranges>
#include <tuple>

#include "analysis/reclaim/index_holds.h"
#include "analysis/reclaim/supersession.h"
#include "checkpoint/names.h"
#include "db/queries/checkpoints.h"
#include "db/update/roots.h"
#include "model/frameworks.h"
#include "model/health/resume_order.h"
#include "model/words.h"
#include "util/location.h"
#include "util/text.h"

namespace ckptdb::analysis {
namespace {

using model::Status;
using Rows = std::span<const CheckpointRow>;

constexpr std::string_view kKeptAsLast = "it is among the last good steps";
constexpr std::string_view kKeptAsMultiple = "its step is a multiple of keep-every";
constexpr std::string_view kKeptAsBest = "it is the best by keep-best";

class CandidateChooser {
 public:
  CandidateChooser(db::Connection& index, Selection& selection, const ReclaimRequest& request)
      : selection_(selection), context_{index, request.now, resolve_location(request.index_file)} {}

  void choose(Rows runs) {
    for (const Rows run : by_run(runs)) {
      rules_ = step_of(run.front()).rules;
      const std::vector<Rows> all_series = by_series(run);
      for (const Rows series : all_series) apply_keep_rules(series);
      for (const CheckpointRow& row : run) apply_holds_in_index(row);
      for (const Rows series : all_series) hold_possible_parts(series);
      for (const Rows series : all_series) hold_best_scores(series);
      hold_last_shared_steps(all_series);
      for (const Rows series : all_series) require_survivors(series);
    }
  }

 private:
  [[nodiscard]] Step step_of(const CheckpointRow& row) const { return selection_.step_of(row); }
  Decision& decision_for(const CheckpointRow& row) { return selection_.decision_for(row); }

  void hold_if(const CheckpointRow& row, std::optional<Held> held) {
    if (held) decision_for(row) = {.held = std::move(held)};
  }

  // Only good steps count for the keep rules, and only they can supersede another checkpoint.
  [[nodiscard]] bool is_good_step(const CheckpointRow& row) const {
    const db::StepFacts& facts = *step_of(row).facts;
    return row.step && facts.is_good && facts.step_is_certain && !facts.is_in_archive;
  }

  [[nodiscard]] SavedStep saved_step_of(const CheckpointRow& row) const {
    SavedStep saved{.step = *row.step, .epoch = row.epoch_in_name};
    for (const BestRule& rule : rules_->keep.best) {
      saved.metrics.push_back(db::metric_of(context_.index, row.id, rule.metric));
    }
    return saved;
  }

  // For a checkpoint that the keep rules do not count. An unfinished save that has its final name and a whole item may
  // be a real step that lost only its commit marker.
  [[nodiscard]] Decision decide_uncounted(const CheckpointRow& row) const {
    const KeepRules& rules = rules_->keep;
    const bool is_unfinished = row.status == Status::incomplete;
    if (is_unfinished && (!step_of(row).facts->has_whole_item || checkpoint::is_temporary(name_of(row.location)))) {
      return {.is_candidate = true};
    }
    if (rules.empty() && is_unfinished) return {.held = Held{Hold::restorable}};
    if (rules.empty()) return {.kept_for = "only abandoned saves go without keep-last, keep-every or keep-best"};
    // Any rule would keep the latest good checkpoint if its step were certain, so it is not reported as held back.
    const bool is_highest = row.is_latest && step_of(row).facts->is_good;
    if (row.step && is_highest) return {.kept_for = kKeptAsLast};
    if (row.step && rules.keeps_multiple(*row.step)) return {.kept_for = kKeptAsMultiple};
    return {.is_candidate = true};
  }

  void apply_keep_rules(Rows series) {
    KeepRules rules = rules_->keep;
    std::vector<SavedStep> steps;
    std::vector<const CheckpointRow*> counted;
    for (const CheckpointRow& row : series) {
      if (!rules.empty() && is_good_step(row)) {
        steps.push_back(saved_step_of(row));
        counted.push_back(&row);
      } else {
        decision_for(row) = decide_uncounted(row);
      }
    }
    drop_rules_that_do_not_apply(rules, steps);
    const std::vector<bool> kept = kept_by(rules, steps);
    const std::vector<bool> kept_for_its_step = kept_by({rules.last, rules.every}, steps);
    for (std::size_t i = 0; i < steps.size(); ++i) {
      const std::string_view for_step = rules.keeps_multiple(steps[i].step) ? kKeptAsMultiple : kKeptAsLast;
      decision_for(*counted[i]) = {.is_candidate = !kept[i]};
      if (kept[i]) decision_for(*counted[i]).kept_for = kept_for_its_step[i] ? for_step : kKeptAsBest;
      const bool lacks_metric = std::ranges::count(steps[i].metrics, std::optional<double>()) > 0;
      if (!kept_for_its_step[i] && lacks_metric) hold_if(*counted[i], Held{Hold::lacks_metric});
      // The best checkpoint is sampled too, because if its values are bad the next best must stay.
      decision_for(*counted[i]).is_relied_on = kept[i] && !kept_for_its_step[i] && !lacks_metric;
    }
  }

  void apply_holds_in_index(const CheckpointRow& row) {
    if (!row.is_in_scope) decision_for(row) = {.is_relied_on = decision_for(row).is_relied_on};
    if (!decision_for(row).is_candidate) return;
    if (const std::optional<Hold> hold = first_hold_in_index(step_of(row), context_)) hold_if(row, Held{*hold});
  }

  // `800/ckpt_0.pt` to `ckpt_7.pt` may be the ranks of step 800, or the epochs of job 800.
  [[nodiscard]] bool may_be_parts(Rows series) const {
    series = {std::ranges::find_if(series, [](const CheckpointRow& row) { return row.step.has_value(); }),
              series.end()};
    if (series.size() < 2) return false;
    const CheckpointRow& first = series.front();
    const CheckpointRow& last = series.back();
    const auto counters = [](const CheckpointRow& row) { return std::tuple(row.global_step, row.updates, row.epoch); };
    if (first.step > 1 || last.step >= 2 * std::ssize(series) || counters(first) != counters(last) ||
        step_of(last).facts->framework || checkpoint::parse_step(name_of(last.location)).unit)
      return false;
    const checkpoint::StepName above = checkpoint::parse_step(name_of(last.run()));
    const bool look_like_one_save = last.global_step || last.updates || last.epoch ||
                                    std::abs(last.written_at - first.written_at) <= model::kOneCopySeconds;
    return above.is_certain || (above.step && above.series.empty() && look_like_one_save);
  }

  void hold_possible_parts(Rows series) {
    if (!may_be_parts(series)) return;
    if (!roots_) roots_ = db::load_roots(context_.index);
    for (const CheckpointRow& row : series) {
      const auto vouches = [&](const db::Root& root) {
        return is_within(row.location, root.location) && checkpoint::is_vouched_for(row.location, root.options);
      };
      if (decision_for(row).is_candidate && row.status != Status::incomplete && std::ranges::none_of(*roots_, vouches))
        hold_if(row, Held{Hold::uncertain_step});
    }
  }

  struct Scores {
    int direction = 0;  // As model::direction_of() gives it.
    std::vector<std::pair<double, const CheckpointRow*>> values;
  };

  // A trainer puts a score into a name, or Orbax into a step, in order to choose by it. Orbax stores every metric that
  // it is given, so one whose name does not say which way is better counts only if none does.
  [[nodiscard]] std::map<std::string, Scores> scores_to_choose_by(Rows series) const {
    std::map<std::string, Scores> stored;
    std::map<std::string, Scores> named;
    const auto add = [](Scores& scores, int direction, double value, const CheckpointRow& row) {
      scores.direction = direction;
      if (std::isfinite(value)) scores.values.emplace_back(value, &row);
    };
    for (const CheckpointRow& row : series | std::views::reverse) {
      if (!is_good_step(row)) continue;
      for (const model::NamedScore& score : model::scores_in_name(name_of(row.location)))
        add(named[score.name], score.is_sure ? model::direction_of(score.name) : 0, score.value, row);
      if (!model::kScoresToChoose.has(step_of(row).facts->framework.value_or(""))) continue;
      for (const auto& [name, value] : db::own_metrics_of(context_.index, row.id))
        add(stored[name], model::direction_of(name), value, row);
    }
    const auto is_untold = [](const auto& score) { return score.second.direction == 0; };
    if (!std::ranges::all_of(stored, is_untold)) std::erase_if(stored, is_untold);
    named.merge(stored);
    return named;
  }

  void hold_best_scores(Rows series) {
    const auto is_candidate = [&](const CheckpointRow& row) { return decision_for(row).is_candidate; };
    if (rules_->overruled.contains(Hold::best_score) || std::ranges::none_of(series, is_candidate)) return;
    for (const auto& [name, scores] : scores_to_choose_by(series)) {
      for (const int sign : {1, -1}) {
        if (scores.values.empty() || scores.direction == -sign) continue;
        const CheckpointRow& best =
            *std::ranges::max(scores.values, {}, [&](const auto& one) { return sign * one.first; }).second;
        if (is_candidate(best)) hold_if(best, Held{Hold::best_score, name});
      }
    }
  }

  // Two whole saves of one step that were written far apart are two jobs, and not two halves.
  [[nodiscard]] bool are_separate_jobs(const CheckpointRow& a, const CheckpointRow& b) const {
    const db::StepFacts& ours = *step_of(a).facts;
    const db::StepFacts& theirs = *step_of(b).facts;
    return ours.has_optimizer && theirs.has_optimizer && ours.architecture &&
           ours.architecture == theirs.architecture && std::abs(a.written_at - b.written_at) > model::kOneCopySeconds &&
           !words::kPartOfSave.has_word_of(a.series);
  }

  // Holds the last step that two series share. `params_N` and `opt_state_N` are restored together, and a job may die
  // between the two saves. A series such as `best_N` is a whole save, and is exempt.
  void hold_last_shared_steps(const std::vector<Rows>& all_series) {
    if (all_series.size() < 2) return;
    std::vector<std::map<std::pair<Amount, Amount>, const CheckpointRow*, std::greater<>>> good_steps;
    for (const Rows series : all_series) {
      if (words::kBest.has(lowercase(series.front().series))) continue;
      good_steps.emplace_back();
      for (const CheckpointRow& row : series) {
        if (is_good_step(row)) good_steps.back().emplace(row.position(), &row);
      }
      if (good_steps.back().empty()) good_steps.pop_back();
    }
    for (const auto& ours : good_steps) {
      if (ours.size() < 2) continue;
      for (const auto& theirs : good_steps) {
        const auto shared = std::ranges::find_if(theirs, [&](const auto& one) { return ours.contains(one.first); });
        if (shared == theirs.end()) continue;
        const CheckpointRow& row = *ours.at(shared->first);
        if (decision_for(row).is_candidate && !are_separate_jobs(row, *shared->second)) {
          hold_if(row, Held{Hold::last_shared_step, std::string(name_of(shared->second->location))});
        }
      }
    }
  }

  // Works from the highest step down, since a good checkpoint that is held back may supersede lower steps.
  void require_survivors(Rows series) {
    std::set<Hold> overruled = rules_->overruled;
    std::vector<model::Written> times;
    for (const CheckpointRow& row : series) times.push_back({row.location, row.written_at, row.file_bytes});
    const bool was_copied = model::has_times_of_a_copy(std::move(times));
    const bool heeds_times = !overruled.contains(Hold::written_later);
    if (was_copied) overruled.insert(Hold::written_later);
    std::vector<Step> survivors;
    // Each survivor in use costs a sample of its values, so the one used last is tried first.
    std::size_t last_used = 0;
    const auto why_not_superseded = [&](const Step& step) -> std::optional<Held> {
      const tl::expected<std::size_t, Held> found = find_survivor(step, survivors, last_used, overruled);
      if (!found) return found.error();
      last_used = *found;
      decision_for(*step.row).survivor = survivors[last_used].row;
      decision_for(*survivors[last_used].row).is_relied_on = true;
      decision_for(*survivors.front().row).is_relied_on = true;
      return std::nullopt;
    };
    for (auto row = series.rbegin(); row != series.rend(); ++row) {
      if (row->status == Status::incomplete) continue;
      if (decision_for(*row).is_candidate) hold_if(*row, why_not_superseded(step_of(*row)));
      const bool is_among_last = row->resume_place && row->resume_place <= rules_->keep.last.value_or(1);
      if (decision_for(*row).is_candidate && is_among_last && heeds_times) hold_if(*row, Held{Hold::resumed_from});
      if (!decision_for(*row).is_candidate && is_good_step(*row)) survivors.push_back(step_of(*row));
    }
    for (const CheckpointRow& row : series) {
      if (row.status != Status::incomplete || !decision_for(row).is_candidate) continue;
      const Step step = step_of(row);
      if (!step.facts->has_whole_item) {
        hold_if(row, first_file_without_counterpart(step, survivors, overruled));
      } else if (std::optional<Held> held = why_not_superseded(step)) {
        hold_if(row, held->hold < Hold::only_copy_of_file ? Held{Hold::restorable} : *held);
      }
    }
  }

  Selection& selection_;
  HoldContext context_;
  std::optional<std::vector<db::Root>> roots_;
  const ReclaimRules* rules_ = nullptr;  // Those of the run at hand.
};

}  // namespace

void Selection::add(const CheckpointRow& original, const db::StepFacts* its_facts, const ReclaimRules* its_rules,
                    bool is_in_scope) {
  rows.emplace_back(original).is_in_scope = is_in_scope;
  originals.push_back(&original);
  facts.push_back(its_facts);
  rules.push_back(its_rules);
  decisions.emplace_back();
}

void choose_candidates(db::Connection& index, Selection& selection, Rows runs, const ReclaimRequest& request) {
  CandidateChooser(index, selection, request).choose(runs);
}

}  // namespace ckptdb::analysis
