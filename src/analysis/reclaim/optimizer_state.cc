#include "analysis/reclaim/optimizer_state.h"

#include <algorithm>
#include <map>
#include <set>

#include "checkpoint/locate.h"
#include "checkpoint/reader.h"
#include "model/frameworks.h"
#include "util/location.h"
#include "util/utf8.h"

namespace ckptdb::analysis {
namespace {

using Positions = std::set<std::pair<Amount, Amount>>;

bool holds_weights(const db::StepFacts& facts) {
  return std::ranges::any_of(facts.items, [](const db::ItemFacts& item) { return item.roles.contains("param"); });
}

// The paths of the items' files. A directory counts only if it holds nothing but its item.
tl::expected<std::vector<std::string>, Held> paths_of(std::span<const db::SizedItem> items, const Step& step,
                                                      const checkpoint::Survey& survey) {
  std::vector<std::string> paths;
  for (const checkpoint::SurveyedItem& item : survey.items) {
    if (std::ranges::count(items, item.place.location(), &db::SizedItem::location) == 0) continue;
    paths.push_back(item.place.location());
    for (const storage::File& part : item.place.parts) paths.push_back(part.location());
  }
  for (const std::string& path : paths) {
    if (resolve_location(path) != path) return tl::unexpected(Held{Hold::behind_link, path});
    for (const std::string& extra : *step.facts->extra_files) {
      if (is_within(child_of(step.row->location, unescape_bytes(extra)), path))
        return tl::unexpected(Held{Hold::optimizer_not_separate, extra});
    }
    const auto is_inside = [&](const std::string& other) { return other != path && is_within(other, path); };
    const auto has_link_into = [&](const model::Link& link) {
      return is_within(link.target, path) && !is_within(link.location, path);
    };
    if (std::ranges::any_of(survey.tally.links, has_link_into)) return tl::unexpected(Held{Hold::linked_to, path});
    if (std::ranges::any_of(survey.items, is_inside, [](auto& item) { return item.place.location(); }))
      return tl::unexpected(Held{Hold::optimizer_not_separate, path});
  }
  return paths;
}

// A name such as `optimizer.pt` gives its role to all that the file holds, so the file is read again without it.
bool has_weights_under_any_name(const checkpoint::SurveyedItem& item) {
  const formats::Reading reading = item.format->read(item.place, {});
  const auto has = [&](model::Role role) { return reading.item.tree->totals[model::index_of(role)].tensor_count > 0; };
  return !reading.item.tree || has(model::Role::param) || has(model::Role::ema) || has(model::Role::batch_stats) ||
         has(model::Role::copy);
}

// Reads the checkpoint as it would be without these paths. Under ZeRO stage 3, for one, they hold the weights too.
std::optional<Hold> hold_without(const std::vector<std::string>& paths, const checkpoint::Survey& survey,
                                 const RootStorage& storage) {
  storage::RootContext context = storage.context();
  context.hidden_files = paths;
  Result<checkpoint::Place> place = checkpoint::open_place(context, survey.place.location, storage.layout());
  if (!place) return Hold::optimizer_is_needed;
  const model::Checkpoint before = checkpoint::read(survey, storage.layout());
  const model::Checkpoint after =
      checkpoint::read(checkpoint::survey(std::move(*place), storage.layout()), storage.layout());
  const auto is_new = [&](const model::Problem& problem) {
    return problem.code != model::Code::item_removed &&
           std::ranges::count(before.health.problems, problem.code, &model::Problem::code) == 0;
  };
  if (after.health.status != model::Status::complete || std::ranges::any_of(after.health.problems, is_new) ||
      after.sizes().min_param_count == 0 || after.sizes().min_param_count != before.sizes().min_param_count)
    return Hold::optimizer_is_needed;
  const bool shows_step = after.step_is_certain.value() == true || after.counters.global_step || after.counters.epoch;
  if (after.step != before.step || !shows_step || after.metrics.size() < before.metrics.size())
    return Hold::optimizer_is_evidence;
  return std::nullopt;
}

}  // namespace

OptimizerChoice::OptimizerChoice(db::Connection& index, const Selection& whole, const std::vector<bool>& is_wanted,
                                 const ReclaimRequest& request) {
  for (const std::span<const CheckpointRow> run : by_run(whole.rows)) {
    if (whole.step_of(run.front()).rules->keep_optimizer) add_run(index, whole, run, is_wanted, request);
  }
}

// The weights and the optimizer of one step may be two checkpoints, as `model_200.pt` and `optimizer_200.pt` are.
void OptimizerChoice::add_run(db::Connection& index, const Selection& whole, std::span<const CheckpointRow> run,
                              const std::vector<bool>& is_wanted, const ReclaimRequest& request) {
  ReclaimRules& rules = rules_.emplace_back(*whole.step_of(run.front()).rules);
  rules.keep = {.last = rules.keep_optimizer};
  rules.spares_only_weights_of_best = std::ranges::none_of(run, [&](const CheckpointRow& row) {
    return std::ranges::any_of(whole.step_of(row).facts->items,
                               [](auto& item) { return model::kLoadedWithWeights.has(item.name); });
  });
  if (rules.spares_only_weights_of_best) rules.overruled.insert(Hold::best_score);

  std::vector<Step> staying;
  Positions of_survivors;
  Positions weights_alone;
  Positions optimizer_alone;
  Positions asked_for;
  for (const CheckpointRow& row : run) {
    const Decision& decision = whole.decisions[whole.position_of(row)];
    const Step step = whole.step_of(row);
    if (decision.is_candidate && decision.survivor != nullptr) of_survivors.insert(decision.survivor->position());
    if (decision.is_candidate || !step.facts->is_good) continue;
    staying.push_back(step);
    if (!step.facts->has_optimizer && holds_weights(*step.facts)) weights_alone.insert(row.position());
    if (step.facts->has_optimizer && !holds_weights(*step.facts)) optimizer_alone.insert(row.position());
    const auto is_accepted = [&](const db::SizedItem& item) { return request.accepts(item.location); };
    if (step.facts->has_optimizer && is_wanted[whole.position_of(row)] &&
        (!request.accepts || std::ranges::any_of(db::optimizer_items_of(index, row.id), is_accepted)))
      asked_for.insert(row.position());
  }
  for (const auto& [row, facts, its_rules] : staying) {
    const bool is_pair =
        row->step && weights_alone.contains(row->position()) && optimizer_alone.contains(row->position());
    if (!is_pair && !(facts->has_optimizer && holds_weights(*facts))) continue;
    const std::size_t position = whole.position_of(*row);
    selection_.add(
        *whole.originals[position], facts, &rules,
        is_wanted[position] && asked_for.contains(row->position()) && !of_survivors.contains(row->position()));
  }
}

void OptimizerChoice::hold_with_their_weights() {
  for (const std::span<const CheckpointRow> run : by_run(selection_.rows)) {
    std::map<std::pair<Amount, Amount>, Held> holds;
    for (const CheckpointRow& row : run) {
      const db::StepFacts& facts = *selection_.step_of(row).facts;
      const std::optional<Held>& held = selection_.decision_for(row).held;
      if (!facts.has_optimizer && (held || !facts.shows_own_step))
        holds.emplace(row.position(), held.value_or(Held{Hold::optimizer_is_evidence}));
    }
    for (const CheckpointRow& row : run) {
      const auto hold = holds.find(row.position());
      if (hold != holds.end() && selection_.decision_for(row).is_candidate)
        selection_.decision_for(row) = {.held = hold->second};
    }
  }
}

tl::expected<std::vector<FilesAt>, Held> separate_optimizer(const Step& step, std::span<const db::SizedItem> items,
                                                            const RootStorage& storage, std::uint64_t device) {
  const Result<checkpoint::Survey> survey = storage.survey(step.row->location);
  if (!survey || survey->tally.fingerprint() != step.row->fingerprint) return tl::unexpected(Held{Hold::unreadable});
  for (const checkpoint::SurveyedItem& item : survey->items) {
    if (std::ranges::count(items, item.place.location(), &db::SizedItem::location) > 0 &&
        has_weights_under_any_name(item))
      return tl::unexpected(Held{Hold::optimizer_not_separate, item.place.location()});
  }
  if (items.size() == step.facts->items.size()) return std::vector{files_at(step.row->location, *survey, device)};
  const auto paths = paths_of(items, step, *survey);
  if (!paths) return tl::unexpected(paths.error());
  if (paths->empty()) return tl::unexpected(Held{Hold::optimizer_not_separate});
  if (const std::optional<Hold> hold = hold_without(*paths, *survey, storage)) return tl::unexpected(Held{*hold});
  std::vector<FilesAt> all;
  for (const std::string& path : *paths) all.push_back(files_at(path, *survey, device));
  return all;
}

}  // namespace ckptdb::analysis
