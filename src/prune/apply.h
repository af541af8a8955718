#pragma once

#include <functional>
#include <string>

#include "analysis/reclaim/plan_file.h"
#include "prune/outcome.h"

namespace ckptdb::prune {

struct ApplyRequest {
  std::vector<analysis::PlannedRow> rows;
  analysis::Policy policy;
  std::string index_file;
  bool is_dry_run = false;
  std::function<void(const std::string& stage)> on_progress{};
};

// Scans the local roots into a temporary copy of the index, and asks `reclaim` again. Only a row that is in both plans
// moves. Throws Fatal if the index or the roots cannot be read.
void apply(const ApplyRequest& request, const Report& report);

}  // namespace ckptdb::prune
