#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "analysis/values/similarity.h"

namespace ckptdb::analysis {

struct WeightsMatch {
  std::int64_t checkpoint_id;
  Similarity similarity;
};

struct WeightsSearch {
  std::vector<WeightsMatch> matches;
  std::int64_t unscrubbed = 0;  // Complete checkpoints that could not be compared, since their values were never read.
  std::int64_t changed = 0;     // Checkpoints that once had the same weights, and whose values have changed since.
};

// Both look only at the `candidates`, which are ids. Every one of the parameters must have a digest.
WeightsSearch find_same_weights(db::Connection& index, const std::vector<std::int64_t>& candidates,
                                const std::vector<db::Parameter>& parameters);

// The closest come first. It leaves out the checkpoint at `own`.
WeightsSearch find_near_weights(db::Connection& index, const std::vector<std::int64_t>& candidates,
                                const std::vector<db::Parameter>& parameters, std::string_view own);

}  // namespace ckptdb::analysis
