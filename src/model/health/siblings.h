#pragma once

#include <map>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "model/health/run_facts.h"

// What the saves of one run, and its trackers, show about one another.
namespace ckptdb::model {

// Checkpoints of one series, in the order of their positions.
using Series = std::span<const CheckpointFacts* const>;

// Sets the facts that CheckpointFacts leaves to it. Call it before the run is judged.
void add_evidence_of_siblings(RunFacts& run);

// Whether the content of a tracker, or of another file in the checkpoint's run, names that checkpoint. A path counts by
// its last components, since the run may have moved or been written in a container.
bool names_own_checkpoint(std::string_view value, std::string_view checkpoint_name, Amount step);

// The name without an extension such as `.pt`, which people often leave out.
std::string_view stem_of_save(std::string_view name);

// Each reason is a sentence.
using Reasons = std::map<const CheckpointFacts*, std::string>;

// The saves that lack items, files or tensors that the earlier ones all have, if their numbers are steps of one job.
Reasons find_partial_steps(Series series);

// The partial saves among steps that are certain, and the newest saves whose other half is missing from another series.
Reasons find_partial_saves(std::span<const Series> all_series);

// The saves that come after the one that a tracker names.
Reasons find_saves_ahead_of_trackers(const RunFacts& run);

}  // namespace ckptdb::model
