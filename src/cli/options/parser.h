#pragma once

#include <optional>
#include <string>
#include <vector>

#include "cli/options/command.h"

namespace ckptdb::cli {

struct Invocation {
  const Command* command;
  Arguments arguments;
};

// None if the words asked for help or the version, which is then printed. Throws Fatal for bad usage.
std::optional<Invocation> parse_command_line(std::vector<std::string> words);

}  // namespace ckptdb::cli
