#pragma once

#include "analysis/reclaim/reclaim.h"
#include "cli/output/paragraph.h"

namespace ckptdb::cli {

// Says on standard error what the list comes to, and what is not on it and why. `metrics` are those that exist.
void note_reclaim_summary(const analysis::ReclaimPlan& plan, const analysis::ReclaimRequest& request,
                          const std::vector<std::string>& metrics, const ShortPaths& shorten, bool shows_all);

}  // namespace ckptdb::cli
