#pragma once

#include "analysis/compare/compare.h"

namespace ckptdb::analysis {

// Chooses the sweep's settings, and fills in their values for its experiments.
void add_settings(db::Connection& index, const CompareRequest& request, SweepTable& sweep);

}  // namespace ckptdb::analysis
