#pragma once

#include "analysis/reclaim/reclaim.h"

namespace ckptdb::cli {

// Prints to standard error how much would be freed, what was held back and why, and what may have been mistyped.
void note_reclaim_summary(const analysis::ReclaimPlan& plan, const analysis::ReclaimRequest& request,
                          db::Connection& index, const analysis::Scope& scope, bool shows_all);

// Prints a warning to standard error for each rule of the policy that decides nothing.
void note_idle_rules(db::Connection& index, const analysis::Policy& policy);

}  // namespace ckptdb::cli
