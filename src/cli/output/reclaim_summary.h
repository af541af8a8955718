#pragma once

#include "analysis/reclaim/reclaim.h"

namespace ckptdb::cli {

// Prints to standard error how much would be freed, and what was held back and why. `metrics` names the metrics that
// exist in the scope, so that a mistyped --keep-best gets a warning.
void note_reclaim_summary(const analysis::ReclaimPlan& plan, const analysis::ReclaimRequest& request,
                          const std::vector<std::string>& metrics, const analysis::Scope& scope, bool shows_all);

}  // namespace ckptdb::cli
