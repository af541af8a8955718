#pragma once

#include <string>

#include "cli/options/command.h"

namespace ckptdb::cli {

std::string man_page(Commands commands);

// Returns the text of docs/commands.md.
std::string markdown_reference(Commands commands);

}  // namespace ckptdb::cli
