#pragma once

#include <optional>
#include <set>
#include <span>

#include "analysis/common/checkpoint_row.h"
#include "analysis/reclaim/policy.h"
#include "db/queries/checkpoints.h"

// Proves that a checkpoint can be deleted. The proof is a survivor: a good checkpoint of the same series that stays,
// and has all that the deleted one has.
namespace ckptdb::analysis {

struct Step {
  const CheckpointRow* row;
  const db::StepFacts* facts;
  const ReclaimRules* rules;
};

// Returns the position of a survivor that supersedes `step`, trying `preferred` first, or else the hold. `survivors`
// are sorted from the highest step down. Their steps, and that of `step`, must be certain.
tl::expected<std::size_t, Held> find_survivor(const Step& step, std::span<const Step> survivors, std::size_t preferred,
                                              const std::set<Hold>& overruled);

// Finds an extra file of `step`, such as a note, that no survivor has. An unfinished save with nothing to restore needs
// only this test.
std::optional<Held> first_file_without_counterpart(const Step& step, std::span<const Step> survivors,
                                                   const std::set<Hold>& overruled);

}  // namespace ckptdb::analysis
