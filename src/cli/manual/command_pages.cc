#include "cli/manual/command_pages.h"

#include <fmt/format.h>

#include "cli/options/help.h"
#include "util/text.h"

namespace ckptdb::cli {
namespace {

using Terms = std::vector<std::pair<std::string, std::string_view>>;

Terms exit_codes() {
  return {{"0", "Done. index also exits with 0 when it finds damaged checkpoints"},
          {"1", "Findings: check found something, diff found differences, or find found nothing"},
          {"2", "Failed, or bad usage. The index is unchanged"},
          {"3", "index or merge updated the index, but some of the storage could not be read"},
          {"75", "Another process is updating this index"}};
}

Terms common_terms() {
  return {{spelling_of(kDbOption), kDbOption.help}, {spelling_of(kConfigOption), kConfigOption.help}};
}

Terms terms_of(const Command& command) {
  Terms terms;
  for (const Operand& operand : command.operands) terms.emplace_back(operand.name, operand.help);
  for (const Option& option : command.options) terms.emplace_back(spelling_of(option), option.help);
  return terms;
}

std::string replaced(std::string_view text, std::initializer_list<std::pair<char, std::string_view>> replacements) {
  std::string out;
  for (const char c : text) {
    const auto* found =
        std::find_if(replacements.begin(), replacements.end(), [&](const auto& one) { return one.first == c; });
    out += found != replacements.end() ? found->second : std::string_view(&c, 1);
  }
  return out;
}

std::string roff(std::string_view text) {
  return "\\&" +
         replaced(text,
                  {{'\\', "\\e"}, {'-', "\\-"}, {'\'', "\\(aq"}, {'"', "\\(dq"}, {'`', "\\(ga"}, {'\n', "\n\\&"}});
}

std::string roff_list(const Terms& terms) {
  std::string text;
  for (const auto& [term, help] : terms) text += fmt::format(".TP\n\\fB{}\\fR\n{}.\n", roff(term), roff(help));
  return text;
}

std::string markdown_table(std::string_view heading, const Terms& terms) {
  std::string text = fmt::format("| {} | Meaning |\n|---|---|\n", heading);
  for (const auto& [term, help] : terms) {
    text += fmt::format("| `{}` | {} |\n", replaced(term, {{'|', "\\|"}}),
                        replaced(help, {{'|', "\\|"}, {'*', "\\*"}, {'_', "\\_"}}));
  }
  return text;
}

}  // namespace

std::string man_page(Commands commands) {
  std::string text = fmt::format(R"(.TH CKPTDB 1 "" "ckptdb {}"
.SH NAME
ckptdb \- index checkpoint archives into SQLite
.SH SYNOPSIS
.B ckptdb
.I COMMAND
.RI [ OPTIONS ]
.SH DESCRIPTION
.B ckptdb
crawls directories and buckets of JAX checkpoints, and records their tensors, sizes, metrics and health in one SQLite
file. It never changes or deletes a checkpoint. Results go to standard output, and messages to standard error.
.SH OPTIONS
Every command takes these.
{}.SH COMMANDS
)",
                                 CKPTDB_VERSION, roff_list(common_terms()));
  for (const Command& command : commands) {
    text += fmt::format(".SS {}\n{}.\n{}.PP\n.EX\n{}\n.EE\n", roff(usage_of(command)), roff(command.summary),
                        roff_list(terms_of(command)), roff(command.examples));
  }
  const Terms environment = {{"CKPTDB_DB", "The index, if --db is not given"}, {"NO_COLOR", "Turns colour off"}};
  return text + fmt::format(
                    ".SH EXIT STATUS\n{}.SH ENVIRONMENT\n{}.SH SEE ALSO\n.BR sqlite3 (1),\nand the manual in\n"
                    ".IR /usr/share/doc/ckptdb .\n",
                    roff_list(exit_codes()), roff_list(environment));
}

std::string markdown_reference(Commands commands) {
  std::string text = fmt::format(R"(# Commands

<!-- Made by `ckptdb generate markdown` from src/cli/. Edit those, not this. -->

Results go to standard output; messages, and progress on a terminal, to standard error. Later releases may add commands
and options, and never rename or remove them. Every command takes:

{}
{})",
                                 markdown_table("Option", common_terms()), markdown_table("Exit code", exit_codes()));
  for (const Command& command : commands) {
    text += fmt::format("\n## {}\n\n{}: `{}`\n\n{}\n```sh\n{}\n```\n", command.name, command.summary, usage_of(command),
                        markdown_table("Argument", terms_of(command)), command.examples);
  }
  return text;
}

}  // namespace ckptdb::cli
