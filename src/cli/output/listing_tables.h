#pragma once

#include <string>
#include <vector>

#include "analysis/inspect/listing.h"

// The tables that `ls` prints.
namespace ckptdb::cli {

// A run with several series gets a further line for each, with the metrics that match `metric_globs`.
void print_run_table(db::Connection& index, const analysis::ViewRows& runs, const analysis::Scope& scope,
                     const std::vector<std::string>& metric_globs, bool is_by_time);

// There must be at least one row, and all must be of one run.
void print_checkpoint_table(db::Connection& index, const analysis::ViewRows& checkpoints);

}  // namespace ckptdb::cli
