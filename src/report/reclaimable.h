#pragma once

#include <string>

#include "db/sqlite.h"
#include "report/report.h"

namespace ckptdb::report {

// Fills temp.reclaimable (run, checkpoint, file_bytes) with the planner's estimate under the report's keep rules.
// Returns a JSON list of totals: first for those rules, and then for some common ones.
std::string list_reclaimable(db::Connection& index, const ReportOptions& options);

}  // namespace ckptdb::report
