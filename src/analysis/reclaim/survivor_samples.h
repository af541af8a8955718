#pragma once

#include <deque>
#include <map>
#include <span>
#include <vector>

#include "analysis/reclaim/candidates.h"
#include "analysis/values/sampler.h"

namespace ckptdb::analysis {

// Samples the values of each checkpoint that `reclaim` relies on, or reads them in full, unless `scrub` has read them.
// A checkpoint whose values are bad no longer counts as good, and the choice is made again without it.
class SurvivorSamples {
 public:
  SurvivorSamples(db::Connection& index, const ReclaimRequest& request, Storages& storages)
      : index_(index), request_(request), storages_(storages), sampler_(index) {}

  // The decisions are safe to delete by only after hold_what_is_not_proved(). No checkpoint is read twice, even for
  // another selection.
  void choose_candidates(Selection& selection);

  // Holds back the candidates of each series that relies on a checkpoint that could not be read.
  void hold_what_is_not_proved(Selection& selection) const;

 private:
  using Rows = std::span<const CheckpointRow>;
  using Verdicts = std::map<std::int64_t, SampleVerdict>;  // By the checkpoint's id.

  void sample_runs(const Selection& selection, std::span<const Rows> runs);
  Verdicts sample_run(const Selection& selection, Rows run);
  SampleVerdict sample(const CheckpointRow& row);
  SampleVerdict read_in_full(CheckpointRow row);

  db::Connection& index_;
  const ReclaimRequest& request_;
  Storages& storages_;
  Sampler sampler_;
  Verdicts verdicts_;
  std::deque<db::StepFacts> facts_of_bad_;
};

}  // namespace ckptdb::analysis
