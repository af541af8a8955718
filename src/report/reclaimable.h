#pragma once

#include <string>

#include "db/sqlite.h"
#include "report/report.h"

namespace ckptdb::report {

// Fills temp.reclaimable (run, checkpoint, file_bytes) with what `ckptdb reclaim` would list under the report's keep
// rules, were storage as indexed. Returns a JSON list of totals: for those rules, then for some common ones.
std::string list_reclaimable(db::Connection& index, const ReportOptions& options);

}  // namespace ckptdb::report
