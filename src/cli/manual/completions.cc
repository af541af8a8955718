#include "cli/manual/completions.h"

#include <fmt/format.h>

#include "model/role.h"
#include "util/text.h"

namespace ckptdb::cli {
namespace {

// Returns the values that a shell should offer, separated by spaces.
std::string choices_for(const Option& option) {
  return option.value_name == "ROLE" ? joined(model::kRoleNames, " ") : std::string(option.choices);
}

// Escapes a description that stands inside single quotes and square brackets.
std::string zsh_text(std::string_view text) {
  std::string escaped;
  for (const char c : text) {
    if (contains("[]:\\$`", {&c, 1})) escaped += '\\';
    escaped += c == '\'' ? std::string("'\\''") : std::string(1, c);
  }
  return escaped;
}

std::string zsh_value(std::string_view value_name, std::string_view choices) {
  const bool is_free_text = is_one_of(value_name, {"N", "SQL", "STEPS", "AGE"});
  const std::string_view otherwise = is_free_text ? " " : "_files";
  return fmt::format(":{}:{}", zsh_text(value_name),
                     choices.empty() ? std::string(otherwise) : '(' + zsh_text(choices) + ')');
}

}  // namespace

std::string bash_completion(Commands commands) {
  std::string names;
  std::string cases;
  for (const Command& command : commands) {
    names += fmt::format("{} ", command.name);
    std::string flags = "--help";
    for (const Option& option : command.all_options()) {
      flags += fmt::format(" --{}", option.name);
      if (!option.opposite.empty()) flags += fmt::format(" --{}", option.opposite);
      if (option.value_name.empty()) continue;
      cases += fmt::format("    {}:--{}:*) words='{}' ;;\n", command.name, option.name, choices_for(option));
    }
    cases += fmt::format("    {}:*:-*) words='{}' ;;\n", command.name, flags);
    const std::string_view operands = command.operands.empty() ? "" : command.operands[0].choices;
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

std::string zsh_completion(Commands commands) {
  std::string names;
  std::string cases;
  for (const Command& command : commands) {
    names += fmt::format("  '{}:{}'\n", command.name, zsh_text(command.summary));
    cases += fmt::format("  {})\n    _arguments -S '--help[Show the options and examples]'", command.name);
    for (const Option& option : command.all_options()) {
      const bool is_flag = option.value_name.empty();
      const std::string rest = fmt::format("[{}]{}", zsh_text(option.help),
                                           is_flag ? "" : zsh_value(option.value_name, choices_for(option)));
      cases += fmt::format(" \\\n      '{}--{}{}{}'", option.repeats ? "*" : "", option.name, is_flag ? "" : "=", rest);
      if (option.letter != 0) cases += fmt::format(" \\\n      '-{}{}'", option.letter, rest);
      if (!option.opposite.empty()) cases += fmt::format(" \\\n      '--{}[Undo --{}]'", option.opposite, option.name);
    }
    for (const Operand& operand : command.operands) {
      cases += fmt::format(" \\\n      '{}{}'", operand.repeats ? "*" : "", zsh_value(operand.name, operand.choices));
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
