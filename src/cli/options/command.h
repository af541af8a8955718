#pragma once

#include <string_view>
#include <vector>

#include "cli/options/arguments.h"

namespace ckptdb::cli {

enum ExitCode : std::uint8_t { kDone = 0, kFindings = 1, kFailed = 2, kPartial = 3, kBusy = 75 };

struct Option {
  std::string_view name;        // `jobs`, for `--jobs` and for `jobs` in a config file.
  std::string_view value_name;  // `N`. Empty for a flag.
  std::string_view help;
  char letter = 0;
  bool repeats = false;
  std::string_view opposite{};  // A flag that turns this one off again.
};

struct Operand {
  std::string_view name;  // `ROOT`
  std::string_view help;
  bool is_required = true;
  bool repeats = false;
};

// All there is to know about a command. The parser, --help, the man page and the completions are made from it.
struct Command {
  std::string_view name;
  std::string_view summary;
  std::vector<Operand> operands;
  std::vector<Option> options;        // Besides --db and --config.
  std::string_view examples;          // One a line.
  ExitCode (*run)(const Arguments&);  // Throws Fatal.
};

constexpr Option kDbOption{"db", "FILE", "The index (default: $CKPTDB_DB, else ckptdb.sqlite)"};
constexpr Option kConfigOption{"config", "FILE", "Read options from a TOML file; the command line wins"};
constexpr Option kFormatOption{"format", "FORMAT", "table (default), csv, json or jsonl"};

const std::vector<Command>& commands();

// Each is in the file of its name.
Command index_command();
Command query_command();
Command du_command();
Command check_command();
Command reclaim_command();
Command merge_command();
Command ls_command();
Command show_command();
Command diff_command();
Command find_command();
Command report_command();
Command export_command();
Command forget_command();
Command generate_command();

}  // namespace ckptdb::cli
