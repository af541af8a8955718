#pragma once

#include <functional>
#include <string>

#include "cli/options/arguments.h"

namespace ckptdb::cli {

// Reads a text file, or standard input for `-`, and drops a leading byte order mark. Throws Fatal.
std::string read_text_file(const std::string& file, std::size_t most_mib = 16);

// Fills in what the command line left out. A top-level key applies to every command that has such an option. A key in
// a table such as `[index]` applies to that command alone, and overrides a top-level key.
void apply_config(const std::string& file, Commands commands, const Command& command, Arguments& arguments);

// One table of an array such as `[[rule]]`, whose keys are options. A member of an inline table becomes `name=value`.
struct OptionTable {
  Arguments arguments;
  std::int64_t line;
};

// `text` must hold nothing but these tables. `check` is called after each key, and the Fatal that it throws gets that
// key's line.
std::vector<OptionTable> read_option_tables(const std::string& file, const std::string& text, std::string_view name,
                                            const std::vector<Option>& options,
                                            const std::function<void(const Arguments&)>& check);

}  // namespace ckptdb::cli
