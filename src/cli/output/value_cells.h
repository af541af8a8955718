#pragma once

#include <string>

#include "analysis/inspect/listing.h"
#include "cli/output/rows.h"

// Formats values for the tables that people read.
namespace ckptdb::cli {

// `1.6 M`; `≥ 1.6 M` for a lower bound; `?` if nothing is known.
Cell count_cell(const analysis::AtLeast& count);
Cell bytes_cell(const analysis::AtLeast& bytes);

Cell status_cell(std::string_view status);
Cell metric_cell(double value);

// `2026-10-18 02:12`, in the local time zone.
Cell time_cell(Amount unix_seconds);

// Draws a bar of at most `width` columns, in steps of an eighth of a column.
std::string share_bar(double share, std::size_t width);

void print_view_rows(const analysis::ViewRows& rows, RowFormat format);

}  // namespace ckptdb::cli
