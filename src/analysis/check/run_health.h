#pragma once

#include "analysis/check/health.h"

// What is wrong with a run, rather than with one checkpoint. Saves in progress must be left out of the standings.
namespace ckptdb::analysis {

// Whether a job that resumes from the highest step of this series would fail.
std::optional<Finding> newest_is_bad(std::span<const CheckpointRow> series);

// One for each series that has a metric whose last value is NaN or infinite.
std::vector<Finding> find_non_finite_metrics(db::Connection& index, std::span<const CheckpointRow> checkpoints);

}  // namespace ckptdb::analysis
