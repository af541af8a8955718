#pragma once

#include <span>

#include "analysis/diff/tree_diff.h"
#include "cli/output/rows.h"

// Prints what `diff` found of files and of whole checkpoints.
namespace ckptdb::cli {

// The rows have the `width` of the printer's columns. If `has_detail`, the last of those is `detail`.
void add_path_rows(std::span<const analysis::PathChange> changes, std::size_t width, bool has_detail,
                   RowPrinter& printer);

void print_path_table(std::span<const analysis::PathChange> changes, bool shows_all);

// Sentences that count the checkpoints and the other files, and say what that shows.
std::vector<std::string> tree_summary(const analysis::TreeComparison& comparison, const analysis::TreeRequest& request);

}  // namespace ckptdb::cli
