#include "analysis/reclaim/survivor_samples.h"

#include <fmt/format.h>

#include <algorithm>
#include <atomic>
#include <ranges>

#include "analysis/check/deep_check.h"
#include "analysis/values/value_reader.h"
#include "checkpoint/cold_storage.h"
#include "util/location.h"

namespace ckptdb::analysis {
namespace {

using Outcome = SampleVerdict::Outcome;

// The positions are sorted from the highest step down. There are none if `rows` has no candidate.
std::vector<std::size_t> relied_on_in(const Selection& selection, std::span<const CheckpointRow> rows) {
  std::vector<std::size_t> positions;
  bool has_candidate = false;
  for (const CheckpointRow& row : std::views::reverse(rows)) {
    const Decision& decision = selection.decisions[selection.position_of(row)];
    has_candidate |= decision.is_candidate;
    if (decision.is_relied_on) positions.push_back(selection.position_of(row));
  }
  return has_candidate ? positions : std::vector<std::size_t>();
}

SampleVerdict verdict_for(Outcome outcome, const model::Problem& problem) {
  return {outcome, fmt::format("{}: {}", name_of(problem.location), problem.message)};
}

}  // namespace

void SurvivorSamples::choose_candidates(Selection& selection) {
  analysis::choose_candidates(index_, selection, selection.rows, request_);
  for (std::vector<Rows> runs = by_run(selection.rows); !runs.empty();) {
    sample_runs(selection, runs);
    std::erase_if(runs, [&](Rows run) {
      const std::size_t bad_count = facts_of_bad_.size();
      for (const CheckpointRow& row : run) {
        const auto verdict = verdicts_.find(row.id);
        const db::StepFacts*& facts = selection.facts[selection.position_of(row)];
        if (verdict == verdicts_.end() || verdict->second.outcome != Outcome::bad || !facts->is_good) continue;
        facts_of_bad_.emplace_back(*facts).is_good = false;
        facts = &facts_of_bad_.back();
      }
      return facts_of_bad_.size() == bad_count;
    });
    for (const Rows run : runs) analysis::choose_candidates(index_, selection, run, request_);
  }

  for (const CheckpointRow& row : selection.rows) {
    const auto verdict = verdicts_.find(row.id);
    if (verdict != verdicts_.end() && verdict->second.outcome == Outcome::bad && row.is_in_scope)
      selection.decision_for(row) = {.held = Held{Hold::bad_sample, verdict->second.why}};
  }
}

void SurvivorSamples::hold_what_is_not_proved(Selection& selection) const {
  for (const Rows series : by_series(selection.rows)) {
    for (const std::size_t position : relied_on_in(selection, series)) {
      const CheckpointRow& relied_on = selection.rows[position];
      const auto verdict = verdicts_.find(relied_on.id);
      if (verdict == verdicts_.end() || verdict->second.outcome == Outcome::sound) continue;
      const Held held{Hold::survivor_not_sampled,
                      fmt::format("{}: {}", name_of(relied_on.location), verdict->second.why)};
      for (const CheckpointRow& row : series) {
        if (selection.decision_for(row).is_candidate) selection.decision_for(row) = {.held = held};
      }
    }
  }
}

void SurvivorSamples::sample_runs(const Selection& selection, std::span<const Rows> runs) {
  // Opens the roots first, since suitable_jobs() depends on which are open.
  for (const Rows run : runs) {
    if (!relied_on_in(selection, run).empty()) storages_.of(run.front().location);
  }
  std::vector<Verdicts> found(runs.size());
  std::atomic<std::size_t> done = 0;
  const auto sample_one = [&](std::size_t i) {
    found[i] = sample_run(selection, runs[i]);
    ++done;
  };
  if (request_.reads_in_full) {
    // A full reading has workers of its own.
    for (std::size_t i = 0; i < runs.size(); sample_one(i++)) {
      if (request_.on_progress) request_.on_progress(i, runs.size());
    }
  } else {
    Workers().run(runs.size(), storages_.suitable_jobs(), sample_one, [&] {
      if (request_.on_progress) request_.on_progress(done, runs.size());
    });
  }
  for (Verdicts& more : found) verdicts_.merge(more);
}

// Training does not recover from NaN, so after a bad sample, earlier steps are sampled until one is not bad.
SurvivorSamples::Verdicts SurvivorSamples::sample_run(const Selection& selection, Rows run) {
  Verdicts found;
  for (const Rows series : by_series(run)) {
    for (const std::size_t relied_on : relied_on_in(selection, series)) {
      for (std::size_t i = relied_on + 1; i-- > selection.position_of(series.front());) {
        const db::StepFacts& facts = *selection.facts[i];
        const CheckpointRow& row = selection.rows[i];
        if (!facts.is_good) continue;
        const bool is_known = facts.has_checked_values && (facts.is_scrubbed || !request_.reads_in_full);
        if (is_known || verdicts_.contains(row.id) || found.contains(row.id)) break;
        if (found.emplace(row.id, sample(row)).first->second.outcome != Outcome::bad) break;
      }
    }
  }
  return found;
}

SampleVerdict SurvivorSamples::sample(const CheckpointRow& row) {
  const RootStorage& storage = storages_.of(row.location);
  const Result<checkpoint::Survey> survey = storage.survey(row.location);
  if (!survey || survey->tally.fingerprint() != row.fingerprint) {
    return {Outcome::not_read, "Its files are not as the last scan found them."};
  }
  if (checkpoint::is_cold(*survey)) {
    return {Outcome::not_read, "Reading it is billed, so only `scrub --cold` does that."};
  }
  const SampleVerdict verdict = sampler_.sample(row.id, *survey, storage.layout());
  return verdict.outcome == Outcome::sound && request_.reads_in_full ? read_in_full(row) : verdict;
}

// Checksums show a changed byte that is still a finite number, and only the values show a NaN.
SampleVerdict SurvivorSamples::read_in_full(CheckpointRow row) {
  DeepProgress progress;
  const DeepResult deep = check_deeply(index_, {&row}, {}, progress).front();
  if (deep.is_gone || deep.health.status != model::Status::complete) {
    const auto worst = std::ranges::max_element(deep.health.problems, {}, &model::Problem::severity);
    const Outcome outcome = deep.health.status == model::Status::damaged ? Outcome::bad : Outcome::not_read;
    return worst != deep.health.problems.end() ? verdict_for(outcome, *worst) : SampleVerdict{outcome, "It is gone."};
  }
  const CheckpointRead read = read_values_at(row.location, row.location, storages_.of(row.location).context().options);
  const std::optional<model::Problem> problem = first_value_problem(read);
  if (!problem) return {Outcome::sound};
  return verdict_for(read && first_value_fault(*read) ? Outcome::bad : Outcome::not_read, *problem);
}

}  // namespace ckptdb::analysis
