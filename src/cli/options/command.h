#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "cli/options/arguments.h"

namespace ckptdb::cli {

enum ExitCode : std::uint8_t { kDone = 0, kFindings = 1, kFailed = 2, kPartial = 3, kBusy = 75 };

// The parser, --help, the man page and the completions are all made from this description of a command.
struct Command {
  std::string_view name;
  std::string_view summary;
  std::vector<Operand> operands;
  std::vector<Option> options;        // --db and --config are added to these.
  std::string_view examples;          // Each line is one example.
  ExitCode (*run)(const Arguments&);  // Throws Fatal.

  [[nodiscard]] std::vector<Option> all_options() const {
    std::vector<Option> all = options;
    all.insert(all.end(), {kDbOption, kConfigOption});
    return all;
  }
};

using Commands = std::span<const Command>;

}  // namespace ckptdb::cli
