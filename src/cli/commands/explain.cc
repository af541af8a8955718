#include "analysis/latest/explain.h"

#include <fmt/format.h>

#include <algorithm>

#include "analysis/latest/latest.h"
#include "analysis/reclaim/explanation.h"
#include "cli/options/arguments.h"
#include "cli/options/checkpoint_options.h"
#include "cli/options/keep_options.h"
#include "cli/output/cells.h"
#include "cli/output/rows.h"
#include "cli/output/terminal.h"
#include "util/utf8.h"

namespace ckptdb::cli::explain_command {
namespace {

constexpr RequiredOperand kPath{"PATH", "Any file or directory, on a disk or in a bucket"};
constexpr ListOption kSteps{"steps", "GLOB",
                            "Take the number in the names that match for a step, as `index --steps` does"};

// The evidence is too long for a column, so it stands under its value.
void print_explanations(const std::vector<analysis::Explanation>& rows) {
  const Terminal terminal = Terminal::of(STDOUT_FILENO);
  std::size_t indent = 0;
  for (const analysis::Explanation& row : rows) indent = std::max(indent, row.fact.size() + 2);
  for (const auto& [fact, value, evidence] : rows) {
    const std::string shown = !value                    ? "-"
                              : value->empty()          ? "''"
                              : value->starts_with('/') ? short_location(*value)
                                                        : *value;
    print(fmt::format("{:{}}{}\n", fact, indent, terminal.styled(printable(shown), Style::bold)));
    print(paragraph(evidence, indent, terminal, Style::dim));
  }
}

ExitCode run(const Arguments& arguments) {
  const RowFormat format = arguments.format();
  model::OptionChanges choices = read_choices(arguments);
  if (!arguments.get(kSteps).empty()) choices.steps = arguments.get(kSteps);
  const std::shared_ptr<db::Connection> index = index_if_any(arguments);
  analysis::refuse_broken_symlinks(arguments.get(kPath));
  const std::string location = analysis::CheckpointOpener(index, choices).locate(arguments.get(kPath));
  const analysis::ReclaimRequest request = reclaim_request_from(arguments);
  std::vector<analysis::Explanation> rows = analysis::explain(location, choices, index.get());
  if (has_keep_options(arguments))
    std::ranges::move(analysis::explain_reclaim(index.get(), location, request), std::back_inserter(rows));
  if (format == RowFormat::table) {
    print_explanations(rows);
    return kDone;
  }
  RowPrinter printer(format, {"fact", "value", "evidence"});
  for (const auto& [fact, value, evidence] : rows) {
    printer.add({fact, value ? db::Value(escape_bytes(*value)) : db::Value(), valid_utf8(evidence)});
  }
  printer.finish();
  return kDone;
}

}  // namespace

Command describe() {
  return {.name = "explain",
          .summary = "Say what ckptdb takes a path for, and why. Needs no index",
          .operands = {kPath},
          .options = with_keep_options({kSteps, kFollowSymlinksOption, kAnonymousOption, kFormatOption}),
          .examples =
              "ckptdb explain /data/checkpoints/vision/cifar/convnet/17500\n"
              "ckptdb explain /data/checkpoints/language/tinylm/high-lr --format csv\n"
              "ckptdb explain /data/checkpoints/language/tinylm/base/4000 --policy lab.toml",
          .run = run};
}

}  // namespace ckptdb::cli::explain_command
