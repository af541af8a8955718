#pragma once

#include <string>

namespace ckptdb::cli {

std::string man_page();

// docs/commands.md
std::string markdown_reference();

}  // namespace ckptdb::cli
