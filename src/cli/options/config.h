#pragma once

#include <string>

#include "cli/options/command.h"

namespace ckptdb::cli {

// Fills in what the command line left out. A top-level key applies to every command that has such an option. A key in
// a table such as `[index]` applies to that command alone, and overrides a top-level key.
void apply_config(const std::string& file, Commands commands, const Command& command, Arguments& arguments);

}  // namespace ckptdb::cli
