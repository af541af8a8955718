#include "cli/manual/completions.h"

#include <fmt/core.h>

#include "cli/options/help.h"
#include "model/role.h"
#include "util/text.h"

namespace ckptdb::cli {
namespace {

// The words that a value may be, if they are few.
std::string choices_for(std::string_view command, std::string_view value_name) {
  if (value_name == "FORMAT") return "table csv json jsonl";
  if (value_name == "ROLE") return joined(model::kRoleNames, " ");
  if (value_name == "ORDER") return "name size time";
  if (command == "du" && value_name == "KEY") return "run owner status role dtype label:";
  if (command == "generate" && value_name == "KIND") return "bash zsh man markdown";
  return command == "export" && value_name == "KIND" ? "prometheus" : "";
}

// For a description inside single quotes and square brackets.
std::string zsh_text(std::string_view text) {
  std::string escaped;
  for (const char c : text) {
    if (contains("[]:\\$`", {&c, 1})) escaped += '\\';
    escaped += c == '\'' ? std::string("'\\''") : std::string(1, c);
  }
  return escaped;
}

std::string zsh_value(std::string_view command, std::string_view value_name) {
  const std::string choices = choices_for(command, value_name);
  const bool is_free_text = is_one_of(value_name, {"N", "SQL", "STEPS", "AGE"});
  const std::string_view otherwise = is_free_text ? " " : "_files";
  return fmt::format(":{}:{}", zsh_text(value_name),
                     choices.empty() ? std::string(otherwise) : '(' + zsh_text(choices) + ')');
}

}  // namespace

std::string bash_completion() {
  std::string names;
  std::string cases;
  for (const Command& command : commands()) {
    names += fmt::format("{} ", command.name);
    std::string flags = "--help";
    for (const Option& option : all_options_of(command)) {
      flags += fmt::format(" --{}", option.name);
      if (!option.opposite.empty()) flags += fmt::format(" --{}", option.opposite);
      if (option.value_name.empty()) continue;
      cases += fmt::format("    {}:--{}:*) words='{}' ;;\n", command.name, option.name,
                           choices_for(command.name, option.value_name));
    }
    cases += fmt::format("    {}:*:-*) words='{}' ;;\n", command.name, flags);
    const std::string operands = command.operands.empty() ? "" : choices_for(command.name, command.operands[0].name);
    if (!operands.empty()) cases += fmt::format("    {0}:{0}:*) words='{1}' ;;\n", command.name, operands);
  }
  return fmt::format(R"(# shellcheck shell=bash
_ckptdb() {{
  local current=${{COMP_WORDS[COMP_CWORD]}} words=
  case "${{COMP_WORDS[1]}}:${{COMP_WORDS[COMP_CWORD - 1]}}:$current" in
{}  esac
  if [ "$COMP_CWORD" = 1 ]; then words='{}--help --version'; fi
  mapfile -t COMPREPLY < <(compgen -W "$words" -- "$current")
}}
complete -o default -F _ckptdb ckptdb
)",
                     cases, names);
}

std::string zsh_completion() {
  std::string names;
  std::string cases;
  for (const Command& command : commands()) {
    names += fmt::format("  '{}:{}'\n", command.name, zsh_text(command.summary));
    cases += fmt::format("  {})\n    _arguments -S '--help[Show the options and examples]'", command.name);
    for (const Option& option : all_options_of(command)) {
      const bool is_flag = option.value_name.empty();
      const std::string rest =
          fmt::format("[{}]{}", zsh_text(option.help), is_flag ? "" : zsh_value(command.name, option.value_name));
      cases += fmt::format(" \\\n      '{}--{}{}{}'", option.repeats ? "*" : "", option.name, is_flag ? "" : "=", rest);
      if (option.letter != 0) cases += fmt::format(" \\\n      '-{}{}'", option.letter, rest);
      if (!option.opposite.empty()) cases += fmt::format(" \\\n      '--{}[Undo --{}]'", option.opposite, option.name);
    }
    for (const Operand& operand : command.operands) {
      cases += fmt::format(" \\\n      '{}{}'", operand.repeats ? "*" : "", zsh_value(command.name, operand.name));
    }
    cases += "\n    ;;\n";
  }
  return fmt::format(R"(#compdef ckptdb
local -a subcommands=(
{})
if (( CURRENT == 2 )); then
  _describe command subcommands
  return
fi
shift words
(( CURRENT-- ))
case $words[1] in
{}esac
)",
                     names, cases);
}

}  // namespace ckptdb::cli
