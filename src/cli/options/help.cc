#include "cli/options/help.h"

#include <fmt/core.h>

#include "util/text.h"

namespace ckptdb::cli {
namespace {

// A term, and beside it its help, wrapped to 100 columns.
std::string help_entry(std::string_view term, std::string_view help, std::size_t indent) {
  std::string text = fmt::format("  {}", term);
  std::size_t column = text.size();
  bool starts_line = true;
  for (const std::string_view word : split(help, ' ')) {
    if (starts_line ? column + 2 > indent : column + word.size() >= 100) {
      text += '\n';
      column = 0;
    }
    const std::size_t spaces = column < indent ? indent - column : 1;
    text.append(spaces, ' ') += word;
    column += spaces + word.size();
    starts_line = false;
  }
  return text + '\n';
}

}  // namespace

std::vector<Option> all_options_of(const Command& command) {
  std::vector<Option> options = command.options;
  options.insert(options.end(), {kDbOption, kConfigOption});
  return options;
}

std::string usage_of(const Command& command) {
  std::string usage = fmt::format("ckptdb {} [OPTIONS]", command.name);
  for (const Operand& operand : command.operands) {
    const std::string name = fmt::format("{}{}", operand.name, operand.repeats ? "..." : "");
    usage += operand.is_required ? ' ' + name : " [" + name + ']';
  }
  return usage;
}

std::string spelling_of(const Option& option) {
  std::string spelling = option.letter != 0 ? fmt::format("-{}, ", option.letter) : "";
  spelling += fmt::format("--{}", option.name);
  if (!option.value_name.empty()) spelling += fmt::format(" {}", option.value_name);
  if (!option.opposite.empty()) spelling += fmt::format(", --{}", option.opposite);
  return spelling;
}

std::string overview() {
  std::string text = "Index Orbax checkpoint archives into SQLite.\n\nUsage: ckptdb COMMAND [OPTIONS]\n\nCommands:\n";
  for (const Command& command : commands()) text += help_entry(command.name, command.summary, 12);
  return text + R"(
Examples:
  ckptdb index /data/checkpoints
  ckptdb query "SELECT name, latest_step, param_count FROM runs"

`ckptdb COMMAND --help` shows a command's options, with examples.
)";
}

std::string help_for(const Command& command) {
  constexpr std::size_t kIndent = 26;
  std::string text = fmt::format("{}.\n\nUsage: {}\n\n", command.summary, usage_of(command));
  for (const Operand& operand : command.operands) text += help_entry(operand.name, operand.help, kIndent);
  text += command.operands.empty() ? "Options:\n" : "\nOptions:\n";
  for (const Option& option : all_options_of(command)) text += help_entry(spelling_of(option), option.help, kIndent);
  text += "\nExamples:\n";
  for (const std::string_view example : split(command.examples, '\n')) text += fmt::format("  {}\n", example);
  return text;
}

}  // namespace ckptdb::cli
