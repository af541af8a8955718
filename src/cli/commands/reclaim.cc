#include "analysis/reclaim/reclaim.h"

#include <fmt/core.h>
#include <unistd.h>

#include "cli/options/command.h"
#include "cli/options/keep_options.h"
#include "cli/output/progress_line.h"
#include "cli/output/reclaim_summary.h"
#include "db/schema.h"
#include "util/human.h"
#include "util/text.h"
#include "util/utf8.h"

namespace ckptdb::cli {
namespace {

std::string reason_for(const analysis::Reclaimable& one) { return one.is_abandoned ? "abandoned" : "superseded"; }

// Paths are whole, and a pipe gets no header, since any word may reach `rm`. For the same reason it gets
// `39days`, never a bare `39`, which could name a step.
void print_reclaim_table(const analysis::ReclaimPlan& plan, std::int64_t now) {
  using output::Align;
  if (plan.reclaimable.empty()) return;
  const output::Terminal terminal = output::Terminal::of(STDOUT_FILENO);
  const auto quantity = [&](std::string text) {
    if (!terminal.width) std::erase(text, ' ');
    return output::Cell{std::move(text)};
  };
  output::Table table(
      {{"checkpoint"}, {"reason"}, {"age", Align::right}, {"size", Align::right}, {"frees", Align::right}});
  for (const analysis::Reclaimable& one : plan.reclaimable) {
    table.add({{one.location},
               {reason_for(one), one.is_abandoned ? output::Style::yellow : output::Style::plain},
               quantity(human_age(one.written_at, now)),
               quantity(human_bytes(one.file_bytes)),
               quantity(human_bytes(one.freed_bytes))});
  }
  const std::string drawn = table.draw(terminal);
  output::print(terminal.width ? drawn + '\n' : drawn.substr(drawn.find('\n') + 1));
}

void print_reclaim_rows(const analysis::ReclaimPlan& plan, output::Format format) {
  output::RowPrinter rows(format, {"checkpoint", "reason", "file_bytes", "freed_bytes", "step", "written_at"});
  for (const analysis::Reclaimable& one : plan.reclaimable) {
    rows.add({escape_bytes(one.location), reason_for(one), one.file_bytes, one.freed_bytes, one.step, one.written_at});
  }
  rows.finish();
}

analysis::ReclaimPlan plan_with_progress(db::Connection& index, const analysis::Scope& scope,
                                         analysis::ReclaimRequest request) {
  output::ProgressLine line(true);
  request.on_progress = [&](std::size_t done, std::size_t total) {
    line.show(fmt::format("Confirming on storage: {} of {}", with_commas(done), counted(total, "run")));
  };
  return analysis::ReclaimPlanner(index, scope).plan(request);
}

ExitCode run_reclaim(const Arguments& arguments) {
  const output::Format format = arguments.format();
  const analysis::ReclaimRequest request = reclaim_request_from(arguments);
  const std::unique_ptr<db::Connection> index = db::open_for_reading(request.index_file);
  const analysis::Scope scope = analysis::resolve_scope(*index, arguments.text("PATH"));
  const analysis::ReclaimPlan plan = plan_with_progress(*index, scope, request);
  const std::vector<std::string> metrics =
      request.rules.best.empty() ? std::vector<std::string>() : analysis::metric_names_in(*index, scope);

  if (arguments.flag("print0")) {
    for (const analysis::Reclaimable& one : plan.reclaimable) output::print(one.location + '\0');
  } else if (format == output::Format::table) {
    print_reclaim_table(plan, request.now);
  } else {
    print_reclaim_rows(plan, format);
  }
  output::flush();
  note_reclaim_summary(plan, request, metrics, ShortPaths(scope), arguments.flag("all"));
  return kDone;
}

}  // namespace

Command reclaim_command() {
  return {"reclaim",
          "List what could be deleted, and what that would free. It deletes nothing",
          {{"PATH", "List only what is at or under this (default: the whole index)", false}},
          {
              kKeepLastOption,
              kKeepEveryOption,
              kKeepBestOption,
              kOlderThanOption,
              {"print0", "", "Print only the paths, each ended by a NUL byte, for xargs -0"},
              {"all", "", "Name every checkpoint that is held back, and every run that is skipped"},
              kFormatOption,
          },
          "ckptdb reclaim\n"
          "ckptdb reclaim /data/checkpoints --keep-last 3 --keep-every 10000 --keep-best loss:min --older-than 30d\n"
          "ckptdb reclaim /data/checkpoints/sweep --keep-last 1 --print0 | xargs -0 -r rm -rf --",
          run_reclaim};
}

}  // namespace ckptdb::cli
