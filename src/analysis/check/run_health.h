#pragma once

#include "analysis/check/health.h"

// What is wrong with a run, rather than with one checkpoint. Saves in progress must be left out of the standings.
namespace ckptdb::answers {

// Whether a job that resumes from the highest step of this series would fail.
std::optional<Concern> newest_is_bad(std::span<const Standing> series);

// One for each series that has a metric whose last value is NaN or infinite.
std::vector<Concern> metrics_gone_bad(db::Connection& index, std::span<const Standing> standings);

}  // namespace ckptdb::answers
