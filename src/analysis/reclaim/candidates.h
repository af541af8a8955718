#pragma once

#include "analysis/common/checkpoint_row.h"
#include "analysis/reclaim/reclaim.h"

namespace ckptdb::analysis {

// What the index alone says of a checkpoint. With neither member set, it simply stays.
struct Choice {
  bool is_candidate = false;
  std::optional<Hold> hold;
};

// One for each of `standings`, as load_standings() gave them.
std::vector<Choice> choose_candidates(db::Connection& index, std::span<const CheckpointRow> checkpoints,
                                      const ReclaimRequest& request);

bool is_too_recent(const CheckpointRow& checkpoint, std::int64_t written_at, const ReclaimRequest& request);

}  // namespace ckptdb::analysis
