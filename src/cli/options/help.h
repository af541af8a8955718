#pragma once

#include <string>

#include "cli/options/command.h"

namespace ckptdb::cli {

std::string overview();
std::string help_for(const Command& command);

// With those that every command takes.
std::vector<Option> all_options_of(const Command& command);

// `ckptdb index [OPTIONS] ROOT...`
std::string usage_of(const Command& command);

// `-j, --jobs N`
std::string spelling_of(const Option& option);

}  // namespace ckptdb::cli
