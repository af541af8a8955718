#pragma once

#include <string>
#include <vector>

#include "analysis/latest/explain.h"
#include "analysis/reclaim/reclaim.h"

namespace ckptdb::analysis {

// Names the rule for the checkpoint or run at `location`, and says what `reclaim` would do with a checkpoint. `index`
// may be null, and the answer is then unknown.
std::vector<Explanation> explain_reclaim(db::Connection* index, const std::string& location,
                                         const ReclaimRequest& request);

}  // namespace ckptdb::analysis
