#pragma once

#include "cli/options/command.h"
#include "scan/scan.h"

namespace ckptdb::cli {

// Prints what `index` or `merge` did, and returns its exit code. `--quiet` leaves only what could not be read, and rows
// in a format that was asked for by name.
ExitCode report_scans(const scan::Outcome& outcome, const Arguments& arguments);

}  // namespace ckptdb::cli
