// The commands of `ckptdb-prune`: their options, and what they print.
#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>

#include "cli/options/checkpoint_options.h"
#include "cli/options/config.h"
#include "cli/options/keep_options.h"
#include "cli/options/program.h"
#include "cli/options/prune_commands.h"
#include "cli/output/cells.h"
#include "prune/apply.h"
#include "prune/trashed.h"
#include "util/human.h"
#include "util/location.h"
#include "util/utf8.h"

namespace ckptdb::prune {
namespace {

using namespace cli;                  // NOLINT(google-build-using-namespace)
using namespace cli::prune_commands;  // NOLINT(google-build-using-namespace)

struct Wording {
  std::string_view status;   // Of a row that was not skipped.
  std::string_view summary;  // `{}` stands for a count and a size.
  std::string_view dry_summary{};
};

// Rows go to standard output when the work is done, so that a closed pipe cannot stop it halfway.
class Printer {
 public:
  Printer(RowFormat format, Wording wording, bool is_dry_run, bool is_quiet)
      : format_(format), wording_(wording), is_dry_run_(is_dry_run), is_quiet_(is_quiet) {}

  Report report() {
    return [this](const Outcome& outcome) { outcomes_.push_back(outcome); };
  }

  [[nodiscard]] ExitCode finish() const {
    if (!is_quiet_) format_ == RowFormat::table ? print_table() : print_records();
    flush();
    std::int64_t done = 0;
    std::int64_t bytes = 0;
    std::int64_t skipped = 0;
    for (const Outcome& one : outcomes_) {
      if (one.why_skipped) note(printable(fmt::format("Skipped {}: {}", one.path, *one.why_skipped)));
      skipped += one.why_skipped ? 1 : 0;
      if (one.why_skipped || one.was_done_before) continue;
      ++done;
      bytes = saturating_plus(bytes, one.file_bytes.value_or(0));
    }
    std::string summary =
        fmt::format(fmt::runtime(is_dry_run_ ? wording_.dry_summary
                                 : done == 0 ? wording_.summary.substr(0, wording_.summary.find('.') + 1)
                                             : wording_.summary),
                    fmt::format("{} ({})", counted(done, "path"), human_bytes(bytes)));
    if (const auto before = std::ranges::count_if(outcomes_, &Outcome::was_done_before))
      summary += fmt::format(" Already there: {}.", with_commas(before));
    if (skipped > 0) summary += fmt::format(" Skipped: {}.", with_commas(skipped));
    if (!is_quiet_) note(summary);
    return skipped > 0 ? kPartial : kDone;
  }

 private:
  void print_table() const {
    Table table({{"path"}, {"reason"}, {"size", Align::right}, {"owner"}, {"trashed"}});
    table.remove_empty_columns();
    for (const Outcome& one : outcomes_) {
      if (one.why_skipped) continue;
      table.add({{one.path},
                 {one.reason},
                 {human_bytes(one.file_bytes.value_or(0))},
                 {one.owner.value_or("")},
                 one.trashed_at ? time_cell(one.trashed_at) : Cell{}});
    }
    if (table.row_count() > 0) print(table.draw(Terminal::of(STDOUT_FILENO)));
  }

  void print_records() const {
    RowPrinter rows(format_, {"path", "status", "why", "reason", "file_bytes", "owner", "trashed_at", "location"});
    const auto text = [](const std::string& bytes) {
      return bytes.empty() ? db::Value() : db::Value(escape_bytes(bytes));
    };
    const auto number = [](Amount amount) { return amount ? db::Value(*amount) : db::Value(); };
    for (const Outcome& one : outcomes_) {
      const std::string_view done = is_dry_run_ && !one.was_done_before ? "ready" : wording_.status;
      rows.add({text(one.path), std::string(one.why_skipped ? "skipped" : done), text(one.why_skipped.value_or("")),
                text(one.reason), number(one.file_bytes), text(one.owner.value_or("")), number(one.trashed_at),
                text(one.location)});
    }
    rows.finish();
  }

  RowFormat format_;
  Wording wording_;
  bool is_dry_run_;
  bool is_quiet_;
  std::vector<Outcome> outcomes_;
};

Printer printer_for(const Arguments& arguments, Wording wording) {
  return {arguments.format(), wording, arguments.get(kDryRun), arguments.get(kQuiet)};
}

// Someone who has seen the plan may since have added a rule that keeps their run.
analysis::Policy policy_of(const analysis::PlanFile& plan, const std::string& file) {
  std::error_code ignored;
  const std::filesystem::file_type type = std::filesystem::status(plan.policy_file, ignored).type();
  if (type == std::filesystem::file_type::not_found) {
    if (!plan.policy_file.empty())
      note(printable(
          fmt::format("warning: {} is gone, so the plan's own copy of that policy counts.", plan.policy_file)));
    return parse_policy("the policy in " + file, plan.policy_text);
  }
  if (type != std::filesystem::file_type::regular)
    throw Fatal(fmt::format("cannot read {}, the plan's policy", plan.policy_file));
  return parse_policy(plan.policy_file, read_text_file(plan.policy_file));
}

ExitCode run_apply(const Arguments& arguments) {
  constexpr std::size_t kMostPlanMib = 1024;
  Printer printer = printer_for(arguments, {"trashed", "Moved {} to the trash. `ckptdb-prune purge` frees the space.",
                                            "Would move {} to the trash."});
  const std::string file = arguments.get(kPlan);
  analysis::PlanFile plan = analysis::parse_plan(file, read_text_file(file, kMostPlanMib));
  if (!plan.rows.empty() && std::ranges::all_of(plan.rows, is_url, &analysis::PlannedRow::path))
    throw Fatal(fmt::format("{} has only URLs. {}", file, kBucketAdvice));
  {
    ProgressLine line(!arguments.get(kQuiet));
    apply({std::move(plan.rows), policy_of(plan, file), arguments.index_file(), arguments.get(kDryRun),
           [&](const std::string& stage) { line.show(stage); }},
          printer.report());
  }
  return printer.finish();
}

ExitCode run_list(const Arguments& arguments) {
  Printer printer(arguments.format(), {"trashed", "The trash holds {}."}, false, false);
  list({arguments.get(kPath), index_if_any(arguments).get()}, printer.report());
  return printer.finish();
}

ExitCode run_undo(const Arguments& arguments) {
  Printer printer = printer_for(
      arguments, {"restored", "Put back {}. The next plan lists that again, unless a rule or a symlink keeps it.",
                  "Would put back {}."});
  undo({arguments.get(kPath), index_if_any(arguments).get(), arguments.get(kDryRun)}, printer.report());
  return printer.finish();
}

ExitCode run_purge(const Arguments& arguments) {
  constexpr std::int64_t kWeek = std::int64_t{7} * 24 * 3600;
  Printer printer = printer_for(arguments, {"purged", "Deleted {}.", "Would delete {}."});
  warn_of_minutes(arguments, kOlderThan, "--");
  const std::int64_t age = arguments.get(kOlderThan).value_or(kWeek);
  purge({arguments.get(kPath), index_if_any(arguments).get(), arguments.get(kDryRun)}, unix_seconds() - age,
        printer.report());
  return printer.finish();
}

}  // namespace
}  // namespace ckptdb::prune

int main(int argc, char** argv) {
  using namespace ckptdb::prune;  // NOLINT(google-build-using-namespace)
  const std::map<std::string_view, ckptdb::cli::ExitCode (*)(const ckptdb::cli::Arguments&)> runs = {
      {"apply", run_apply}, {"list", run_list}, {"undo", run_undo}, {"purge", run_purge}};
  std::vector<ckptdb::cli::Command> commands = ckptdb::cli::prune_commands::describe();
  for (ckptdb::cli::Command& command : commands) command.run = runs.at(command.name);
  return ckptdb::cli::run_program(commands, argc, argv);
}
