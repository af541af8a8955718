#pragma once

#include "analysis/check/health.h"

// Finds problems with a run as a whole. The caller must leave out saves that are still in progress.
namespace ckptdb::analysis {

// Returns a finding if a job that resumes from the highest step of this series would fail.
std::optional<Finding> newest_is_bad(std::span<const CheckpointRow> series);

// Returns a finding for each series that has a metric whose last value is NaN or infinite.
std::vector<Finding> find_non_finite_metrics(db::Connection& index, std::span<const CheckpointRow> checkpoints);

}  // namespace ckptdb::analysis
