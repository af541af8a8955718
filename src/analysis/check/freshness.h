#pragma once

#include <cstdint>

#include "analysis/check/health.h"

namespace ckptdb::analysis {

// Sets the report's `oldest_scan_at`. With a maximum age, it also adds a finding for each root that is stale.
void check_freshness(db::Connection& index, const Scope& scope, const HealthRequest& request, HealthReport& report);

}  // namespace ckptdb::analysis
