#pragma once

#include <string>

#include "analysis/inspect/listing.h"
#include "cli/output/rows.h"

// Values as the tables of `ls`, `show`, `diff` and `find` spell them.
namespace ckptdb::cli {

// `1.6 M`; `≥ 1.6 M` for a lower bound; `?` if nothing is known.
output::Cell count_cell(const analysis::AtLeast& count);
output::Cell bytes_cell(const analysis::AtLeast& bytes);

output::Cell status_cell(std::string_view status);
output::Cell metric_cell(double value);

// `2026-10-18 02:12`, in the local time zone.
output::Cell time_cell(Amount unix_seconds);

// From the current directory if it lies below that, so that it can be pasted into the next command.
std::string short_location(std::string_view location);

// As short_location, or else from the scope's root if it has only one: see analysis::complete_from_roots.
std::string pasteable_name(std::string_view location, const analysis::Scope& scope);

// Its path, or `3 roots`.
std::string scope_text(const analysis::Scope& scope);

void print_view_rows(const analysis::ViewRows& rows, output::Format format);

// Prints to standard output, with control characters escaped. On a terminal it breaks lines between words. The caller
// has already filled the `indent` of the first line.
void print_paragraph(std::string_view text, output::Style style = output::Style::plain, std::size_t indent = 0);

}  // namespace ckptdb::cli
