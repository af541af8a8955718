#include "analysis/reclaim/reclaim.h"

#include <fmt/format.h>
#include <unistd.h>

#include <utility>

#include "analysis/common/opened_checkpoint.h"
#include "analysis/reclaim/plan_file.h"
#include "cli/options/arguments.h"
#include "cli/options/keep_options.h"
#include "cli/output/output_file.h"
#include "cli/output/reclaim_summary.h"
#include "cli/output/terminal.h"
#include "db/connection/schema.h"
#include "util/human.h"
#include "util/text.h"
#include "util/utf8.h"

namespace ckptdb::cli::reclaim_command {
namespace {

constexpr OptionalOperand kPath{"PATH", "List only what is at or under this path (default: the whole index)"};
constexpr TextOption kOwner{"owner", "NAME", "List only the checkpoints of this owner"};
constexpr TextOption kPlan{"plan", "FILE", "Also write the rows, with what proves each, for `ckptdb-prune apply`"};
constexpr Flag kPrint0{"print0", "Print only the paths, each ended by a NUL byte, for xargs -0"};
constexpr Flag kQuiet{"quiet", "Print no summary, and with --plan no rows. Warnings about a policy are still printed",
                      'q'};
constexpr Flag kAll{"all", "Name every checkpoint that is held back, and every run that is skipped"};

// An age such as `39d`, as --older-than takes it, rounded down.
std::string short_age(std::int64_t seconds) {
  constexpr std::int64_t kHour = 3600;
  if (seconds >= 48 * kHour) return fmt::format("{}d", seconds / (24 * kHour));
  return seconds >= kHour ? fmt::format("{}h", seconds / kHour) : fmt::format("{}s", seconds);
}

// Any word in this table may be piped to `rm`. So paths are never shortened, and a pipe gets no header. A pipe also
// gets `39d` and `2.2MiB`, because a bare `39` could be the name of a step.
void print_reclaim_table(const analysis::ReclaimPlan& plan, std::int64_t now) {
  if (plan.reclaimable.empty()) return;
  const Terminal terminal = Terminal::of(STDOUT_FILENO);
  const auto quantity = [&](std::string text) {
    if (!terminal.width) std::erase(text, ' ');
    return Cell{std::move(text)};
  };
  const bool shows_owners = terminal.width && std::ranges::any_of(plan.reclaimable, [&](const auto& one) {
                              return one.checkpoint->owner != plan.reclaimable.front().checkpoint->owner;
                            });
  Table table(
      {{"path"}, {"reason"}, {"age", Align::right}, {"size", Align::right}, {"frees", Align::right}, {"owner"}});
  table.remove_empty_columns();
  for (const analysis::Reclaimable& one : plan.reclaimable) {
    table.add({{one.path},
               {to_string(one.reason), one.reason == analysis::Reason::abandoned ? Style::yellow : Style::plain},
               {terminal.width ? human_age(one.written_at, now) : short_age(now - one.written_at)},
               quantity(human_bytes(one.file_bytes)),
               quantity(human_bytes(one.freed_bytes)),
               {shows_owners ? one.checkpoint->owner.value_or("") : ""}});
  }
  bool skips_line = !terminal.width;
  table.draw_lines(terminal, [&](std::string_view line) {
    if (!std::exchange(skips_line, false)) print(line);
  });
  if (terminal.width) print("\n");
}

void print_reclaim_rows(const analysis::ReclaimPlan& plan, RowFormat format) {
  RowPrinter rows(format, {"checkpoint", "reason", "file_bytes", "freed_bytes", "step", "written_at", "path", "owner",
                           "experiment", "survivor"});
  for (const analysis::Reclaimable& one : plan.reclaimable) {
    const analysis::CheckpointRow& checkpoint = *one.checkpoint;
    rows.add({escape_bytes(checkpoint.location), to_string(one.reason), one.file_bytes, one.freed_bytes,
              *checkpoint.step, one.written_at, escape_bytes(one.path),
              checkpoint.owner ? db::Value(*checkpoint.owner) : db::Value(), escape_bytes(checkpoint.experiment),
              one.survivor != nullptr ? db::Value(escape_bytes(one.survivor->location)) : db::Value()});
  }
  rows.finish();
}

void print_plan(const analysis::ReclaimPlan& plan, RowFormat format, bool only_paths, std::int64_t now) {
  if (only_paths) {
    for (const analysis::Reclaimable& one : plan.reclaimable) print_path(one.path, '\0');
  } else if (format == RowFormat::table) {
    print_reclaim_table(plan, now);
  } else {
    print_reclaim_rows(plan, format);
  }
}

analysis::ReclaimPlan plan_with_progress(const analysis::ReclaimPlanner& planner, analysis::ReclaimRequest& request) {
  ProgressLine line(true);
  request.on_progress = [&](std::size_t done, std::size_t total) {
    line.show(fmt::format("Checking storage: {} of {}", with_commas(done), counted(total, "run")));
  };
  analysis::ReclaimPlan plan = planner.plan(request);
  request.on_progress = nullptr;
  return plan;
}

// Other commands also try a relative PATH from each root. `reclaim` does not, or a script in the wrong directory could
// delete another run's checkpoints.
analysis::Scope exact_scope(db::Connection& index, const std::optional<std::string>& typed) {
  if (const std::string full = typed ? analysis::complete_from_roots(index, *typed) : ""; typed && full != *typed) {
    throw Fatal(fmt::format("{} is not in the current directory. If you mean {}, give that path", *typed, full));
  }
  return analysis::resolve_scope(index, typed);
}

ExitCode run(const Arguments& arguments) {
  const RowFormat format = arguments.format();
  analysis::ReclaimRequest request = reclaim_request_from(arguments);
  request.owner = arguments.get(kOwner);
  const std::unique_ptr<db::Connection> index = db::open_for_reading(request.index_file);
  const analysis::Scope scope = exact_scope(*index, arguments.get(kPath));
  std::optional<OutputFile> plan_file;
  if (const auto file = arguments.get(kPlan)) plan_file.emplace(*file, *index, request.index_file);
  const analysis::ReclaimPlanner planner(*index, scope);
  const analysis::ReclaimPlan plan = plan_with_progress(planner, request);

  if (plan_file) plan_file->write(analysis::plan_text(plan, request));
  // A plan on standard output may be on its way to `ckptdb-prune apply -`.
  const bool is_quiet = arguments.get(kQuiet);
  if (arguments.get(kPlan) != "-" && !(plan_file && is_quiet))
    print_plan(plan, format, arguments.get(kPrint0), request.now);
  flush();
  if (!is_quiet) note_reclaim_summary(plan, request, *index, scope, arguments.get(kAll));
  note_idle_rules(*index, request.policy);
  return kDone;
}

}  // namespace

Command describe() {
  return {
      .name = "reclaim",
      .summary = "List what could be deleted, and what that would free. It deletes nothing",
      .operands = {kPath},
      .options = with_keep_options({kOwner, kPlan, kPrint0, kAll, kQuiet, kFormatOption}),
      .examples =
          "ckptdb reclaim\n"
          "ckptdb reclaim /data/checkpoints --keep-last 3 --keep-every 10000 --keep-best loss:min --older-than 30d\n"
          "ckptdb reclaim --policy lab.toml --owner $(id -un) --plan plan.json",
      .run = run};
}

}  // namespace ckptdb::cli::reclaim_command
