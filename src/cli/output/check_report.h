#pragma once

#include "analysis/check/health.h"
#include "cli/output/paragraph.h"

// The outcome of `check`, for people.
namespace ckptdb::cli {

// Grouped by cause, with the advice that a group shares given once.
void print_findings(const analysis::HealthReport& report, const ShortPaths& shorten, bool shows_all);

void print_health_summary(const analysis::HealthReport& report, const ShortPaths& shorten, bool was_deep);

}  // namespace ckptdb::cli
