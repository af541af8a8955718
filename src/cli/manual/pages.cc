#include "cli/manual/pages.h"

#include <fmt/format.h>

#include <array>

#include "cli/options/help.h"
#include "cli/options/prune_commands.h"
#include "model/problem_codes.h"
#include "util/text.h"

namespace ckptdb::cli {
namespace {

using Terms = std::vector<std::pair<std::string, std::string_view>>;

Terms exit_codes() {
  return {{"0", "Done. index also exits with 0 when it finds damaged checkpoints"},
          {"1",
           "Findings: check found something, diff found differences, find found nothing, or latest found nothing to "
           "resume from"},
          {"2", "Failed, or bad usage. The index is unchanged"},
          {"3",
           "Done in part: some of the storage could not be read, diff could not compare everything, or ckptdb-prune "
           "skipped something"},
          {"75", "Another process is updating this index"}};
}

Terms common_terms() {
  return {{spelling_of(kDbOption), kDbOption.help}, {spelling_of(kConfigOption), kConfigOption.help}};
}

std::vector<Command> of_both_programs(Commands commands) {
  std::vector<Command> all = prune_commands::describe();
  all.insert(all.begin(), commands.begin(), commands.end());
  return all;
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

struct CodeSection {
  model::CodeGroup group;
  std::string_view heading;
  std::string_view introduction;
};

constexpr auto kCodeSections = std::to_array<CodeSection>({
    {model::CodeGroup::bad_data, "The data is bad",
     "All that can still be read of the checkpoint is indexed. For a file that a restore can do without, such as "
     "metrics or a\nconfig, these are warnings: the status stays, and the file is left out of the index."},
    {model::CodeGroup::not_read, "It could not be read",
     "Nothing is claimed about the checkpoint's data. Outside a checkpoint these name a directory whose content is "
     "unknown,\nand what the index had there is kept. For a file that a restore can do without, the status stays; the "
     "first three are\nthen still errors, and the others are warnings."},
    {model::CodeGroup::unfinished, "The save is not finished",
     "`check` reports `unfinished_save` as `abandoned_save` or `save_in_progress`."},
    {model::CodeGroup::notice, "Worth knowing", "None of these says that data was damaged."},
    {model::CodeGroup::check, "Found by `check`",
     "These depend on the time, on a whole run or on tensor data, so they are not in the `problems` view."},
});

}  // namespace

std::string man_page(Commands commands) {
  std::string text = fmt::format(R"(.TH CKPTDB 1 "" "ckptdb {}"
.SH NAME
ckptdb, ckptdb-prune \- index checkpoint archives into SQLite
.SH SYNOPSIS
.B ckptdb
.I COMMAND
.RI [ OPTIONS ]
.SH DESCRIPTION
.B ckptdb
crawls directories and buckets of JAX and PyTorch checkpoints, and records their tensors, sizes, metrics and health in one SQLite
file. It never changes or deletes a checkpoint. Only
.B ckptdb-prune
does that. Results go to standard output, and messages to standard error.
.SH OPTIONS
Every command takes these, except that ckptdb-prune reads no config file.
{}.SH COMMANDS
)",
                                 CKPTDB_VERSION, roff_list(common_terms()));
  for (const Command& command : of_both_programs(commands)) {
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
and options, and never rename or remove them. Every command takes these options, except that `ckptdb-prune` reads no config file:

{}
{})",
                                 markdown_table("Option", common_terms()), markdown_table("Exit code", exit_codes()));
  for (const Command& command : of_both_programs(commands)) {
    const std::string title = command.program == kMainProgram ? std::string(command.name)
                                                              : fmt::format("{} {}", command.program, command.name);
    text += fmt::format("\n## {}\n\n{}: `{}`\n\n{}\n```sh\n{}\n```\n", title, command.summary, usage_of(command),
                        markdown_table("Argument", terms_of(command)), command.examples);
  }
  return text;
}

std::string problems_page() {
  std::string text = R"(# Problems

<!-- Made by `ckptdb generate problems` from src/model/problem_codes.cc. Edit that, not this. -->

Each row of the `problems` view, and each finding of [`ckptdb check`](health.md), has a
`code`. Codes are stable, and later releases may add more. Messages are for people and may change. "Status" is the best
that a checkpoint with the problem can have.

```sql
SELECT severity, code, count(*) FROM problems GROUP BY 1, 2 ORDER BY 3 DESC;
```
)";
  for (const CodeSection& section : kCodeSections) {
    text += fmt::format("\n## {}\n\n{}\n\n| Code | Severity | Status | Cause | What to do |\n|---|---|---|---|---|\n",
                        section.heading, section.introduction);
    for (const model::CodeInfo& code : model::all_codes()) {
      if (code.group != section.group) continue;
      const std::string status =
          code.status == model::Status::complete ? "unchanged" : fmt::format("`{}`", to_string(code.status));
      text += fmt::format("| `{}` | {} | {} | {} | {} |\n", code.name, to_string(code.severity), status, code.cause,
                          code.remedy);
    }
  }
  return text;
}

}  // namespace ckptdb::cli
