#pragma once

#include <optional>
#include <span>
#include <vector>

#include "analysis/common/checkpoint_row.h"
#include "analysis/reclaim/reclaim.h"

namespace ckptdb::analysis {

// What is to happen to a checkpoint. If it is neither a candidate nor held, a rule keeps it or it is out of scope.
struct Decision {
  bool is_candidate = false;
  std::optional<Hold> hold;
};

// Applies the keep rules, and then the holds of index_holds.h. `checkpoints` are in the order that
// load_checkpoint_rows() gives, and the result has one decision for each.
std::vector<Decision> choose_candidates(db::Connection& index, std::span<const CheckpointRow> checkpoints,
                                        const ReclaimRequest& request);

}  // namespace ckptdb::analysis
