#pragma once

#include <string>

#include "cli/options/command.h"

namespace ckptdb::cli {

// Fills in what the command line left out. A key at the top of the file is for every command that has such an option;
// one in a table such as `[index]` is for that command alone, and wins.
void apply_config(const std::string& file, const Command& command, Arguments& arguments);

}  // namespace ckptdb::cli
