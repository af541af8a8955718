#include "cli/options/help.h"

#include <fmt/format.h>

#include "cli/output/terminal.h"
#include "util/text.h"

namespace ckptdb::cli {
namespace {

// Formats a term with its help beside it. The help starts on the next line if the term is too long.
std::string help_entry(std::string_view term, std::string_view help, std::size_t indent) {
  constexpr std::size_t kHelpWidth = 100;
  const std::string start = fmt::format("  {}", term);
  const std::string lines = paragraph(help, indent, {.width = kHelpWidth});
  return start.size() + 2 > indent ? start + '\n' + lines : start + lines.substr(start.size());
}

}  // namespace

std::string usage_of(const Command& command) {
  std::string usage = fmt::format("{} {} [OPTIONS]", command.program, command.name);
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

std::string overview(Commands commands) {
  const std::string_view program = commands.front().program;
  const bool is_main = program == kMainProgram;
  std::string text = fmt::format("{}\n\nUsage: {} COMMAND [OPTIONS]\n\nCommands:\n",
                                 is_main ? "Index checkpoint archives into SQLite."
                                         : "Move what `ckptdb reclaim` lists to a trash, and delete it later.",
                                 program);
  for (const Command& command : commands) text += help_entry(command.name, command.summary, 12);
  const std::string_view examples =
      is_main ? "ckptdb index /data/checkpoints\n  ckptdb query \"SELECT name, latest_step, param_count FROM runs\""
              : "ckptdb reclaim --policy lab.toml --plan plan.json\n  ckptdb-prune apply plan.json";
  return text + fmt::format("\nExamples:\n  {}\n\n`{} COMMAND --help` shows a command's options, with examples.\n",
                            examples, program);
}

std::string help_for(const Command& command) {
  constexpr std::size_t kIndent = 26;
  std::string text = fmt::format("{}.\n\nUsage: {}\n\n", command.summary, usage_of(command));
  for (const Operand& operand : command.operands) text += help_entry(operand.name, operand.help, kIndent);
  text += command.operands.empty() ? "Options:\n" : "\nOptions:\n";
  for (const Option& option : command.all_options()) text += help_entry(spelling_of(option), option.help, kIndent);
  text += "\nExamples:\n";
  for (const std::string_view example : split(command.examples, '\n')) text += fmt::format("  {}\n", example);
  return text;
}

}  // namespace ckptdb::cli
