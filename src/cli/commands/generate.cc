#include <fmt/core.h>

#include "cli/manual/command_pages.h"
#include "cli/manual/completions.h"
#include "cli/manual/problems_page.h"
#include "cli/options/command.h"

namespace ckptdb::cli {
namespace {

ExitCode run_generate(const Arguments& arguments) {
  constexpr std::pair<std::string_view, std::string (*)()> kKinds[] = {{"bash", bash_completion},
                                                                       {"zsh", zsh_completion},
                                                                       {"man", man_page},
                                                                       {"markdown", markdown_reference},
                                                                       {"problems", problems_page}};
  const std::string kind = arguments.text("KIND").value_or("");
  for (const auto& [name, make] : kKinds) {
    if (name != kind) continue;
    output::print(make());
    return kDone;
  }
  throw Fatal(fmt::format("cannot generate '{}': expected bash, zsh, man, markdown or problems", kind));
}

}  // namespace

Command generate_command() {
  return {"generate",
          "Print shell completions or a reference of the commands or the problem codes",
          {{"KIND", "bash, zsh, man, markdown or problems"}},
          {},
          "source <(ckptdb generate bash)\nckptdb generate man | man -l -",
          run_generate};
}

}  // namespace ckptdb::cli
