#pragma once

#include <string>

#include "db/connection/sqlite.h"
#include "report/report.h"

namespace ckptdb::report {

// Fills temp.ranked_paths with the planner's estimate, largest first, and
// temp.reclaimable (checkpoint_id, reason, freed_bytes) with its sums.
void list_reclaimable(db::Connection& index, const analysis::ReclaimPlanner& planner,
                      const analysis::ReclaimRequest& request);

// A JSON list of totals: first for the report's keep rules, and then for some common ones.
std::string reclaim_totals_json(const analysis::ReclaimPlanner& planner, const ReportOptions& options);

}  // namespace ckptdb::report
