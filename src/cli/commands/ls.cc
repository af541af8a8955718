#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>

#include "cli/options/command.h"
#include "cli/output/paragraph.h"
#include "cli/output/short_paths.h"
#include "cli/output/value_cells.h"
#include "db/schema.h"
#include "util/human.h"
#include "util/location.h"
#include "util/text.h"
#include "util/trim.h"
#include "util/utf8.h"

namespace ckptdb::cli::ls_command {
namespace {

using analysis::AtLeast;
using analysis::ViewRows;

constexpr OptionalOperand kPath{
    "PATH", "A directory or bucket prefix in the index, a run or a checkpoint (default: all roots)"};
constexpr TextOption kSort{.name = "sort",
                           .value_name = "ORDER",
                           .help = "Sort by name (default), size (largest first) or time (newest first)",
                           .choices = "name size time"};
constexpr ListOption kMetric{"metric", "GLOB", "Show only the metrics whose name matches"};
constexpr Flag kRuns{"runs", "List the runs under PATH, even if it is a run itself"};

void sort_listing(ViewRows& rows, const Arguments& arguments, std::string_view time_column) {
  const std::string order = arguments.get(kSort).value_or("name");
  if (order == "name") return;
  if (order != "size" && order != "time") throw Fatal(fmt::format("--sort '{}': expected name, size or time", order));
  const auto column =
      std::find(rows.columns.begin(), rows.columns.end(), order == "size" ? "file_bytes" : time_column) -
      rows.columns.begin();
  std::stable_sort(rows.rows.begin(), rows.rows.end(),
                   [&](const auto& a, const auto& b) { return a[column] > b[column]; });
}

AtLeast listed_bytes(const ViewRows& rows) {
  AtLeast total;
  for (std::size_t i = 0; i < rows.size(); ++i) total += AtLeast::of(rows[i].amount("file_bytes"));
  return total;
}

Cell problem_counts_cell(const ViewRows::Row& run) {
  std::vector<std::string> parts;
  Style style = Style::plain;
  for (const std::string_view status : {"damaged", "unreadable", "incomplete", "metadata_only"}) {
    if (run.amount(status) == 0) continue;
    if (parts.empty()) style = status_cell(status).style;
    parts.push_back(fmt::format("{} {}", run.amount(status).value_or(0), status));
  }
  return {joined(parts, ", "), style};
}

void print_run_table(const ViewRows& runs, const analysis::Scope& scope, bool is_by_time) {
  Table table({{"run"},
               {"ckpts", Align::right},
               {"latest", Align::right},
               {"params", Align::right, is_by_time ? IfNarrow::drop : IfNarrow::keep},
               {"size", Align::right},
               {"last saved", Align::left, is_by_time ? IfNarrow::keep : IfNarrow::drop},
               {"owner", Align::left, IfNarrow::drop},
               {"not complete"}});
  std::int64_t checkpoints = 0;
  bool has_several_owners = false;
  for (std::size_t i = 0; i < runs.size(); ++i) has_several_owners |= runs[i].text("owner") != runs[0].text("owner");
  for (std::size_t i = 0; i < runs.size(); ++i) {
    const ViewRows::Row run = runs[i];
    const Amount step = run.amount("latest_step");
    checkpoints += run.amount("checkpoint_count").value_or(0);
    table.add({{pasteable_name(run.text("run"), scope)},
               {with_commas(run.amount("checkpoint_count").value_or(0))},
               step ? Cell{std::to_string(*step)} : Cell{"-", Style::dim},
               count_cell(run.params()),
               bytes_cell(AtLeast::of(run.amount("file_bytes"))),
               time_cell(run.amount("last_saved_at")),
               {has_several_owners ? run.text("owner") : ""},
               problem_counts_cell(run)});
  }
  table.remove_empty_columns();
  if (runs.size() > 0) print(table.draw(Terminal::of(STDOUT_FILENO)) + "\n");
  print_paragraph(fmt::format("{}, {}, {} in {}", counted(std::ssize(runs), "run"), counted(checkpoints, "checkpoint"),
                              bytes_cell(listed_bytes(runs)).text, scope_text(scope)));
}

// Returns the line under a run's table, which names the checkpoint to resume from and the symlinks to checkpoints.
std::string run_footer(db::Connection& index, const ViewRows& checkpoints) {
  std::vector<std::string> latest;
  std::vector<std::string> links;
  db::Statement aliases = index.prepare("SELECT alias FROM aliases WHERE checkpoint_id = ? ORDER BY alias");
  for (std::size_t i = 0; i < checkpoints.size(); ++i) {
    const std::string name(name_of(checkpoints[i].text("checkpoint")));
    if (checkpoints[i].amount("is_latest") == 1) latest.push_back(name);
    for (aliases.with(checkpoints[i].amount("checkpoint_id")); aliases.step();) {
      const std::string_view alias = aliases.text(0);
      const bool is_beside = parent_of(alias) == checkpoints[i].text("run");
      links.push_back(fmt::format("{} → {}", is_beside ? std::string(name_of(alias)) : short_location(alias), name));
    }
  }
  constexpr std::size_t kMostNamed = 5;
  const auto sentence = [](std::string_view title, std::vector<std::string> names) {
    if (names.size() > kMostNamed) {
      names[kMostNamed - 1] = fmt::format("and {} more", names.size() - kMostNamed + 1);
      names.resize(kMostNamed);
    }
    return names.empty() ? "" : fmt::format("{}: {}. ", title, joined(names, ", "));
  };
  return std::string(trimmed(sentence("Latest complete", latest) + sentence("Symlinks", links)));
}

void print_checkpoint_table(db::Connection& index, const ViewRows& checkpoints) {
  std::vector<Column> columns = {{"checkpoint"},
                                 {"status", Align::left, IfNarrow::keep},
                                 {"params", Align::right},
                                 {"size", Align::right},
                                 {"saved", Align::left, IfNarrow::drop}};
  const auto is_metric = [](const std::string& column) { return column.starts_with(analysis::kMetricPrefix); };
  const std::size_t first_metric =
      std::find_if(checkpoints.columns.begin(), checkpoints.columns.end(), is_metric) - checkpoints.columns.begin();
  for (std::size_t i = first_metric; i < checkpoints.columns.size(); ++i) {
    columns.push_back({checkpoints.columns[i].substr(analysis::kMetricPrefix.size()), Align::right,
                       i == first_metric ? IfNarrow::keep : IfNarrow::drop});
  }
  Table table(std::move(columns));
  for (std::size_t i = 0; i < checkpoints.size(); ++i) {
    const ViewRows::Row row = checkpoints[i];
    std::vector<Cell> cells = {
        {std::string(name_of(row.text("checkpoint"))), row.amount("is_latest") == 1 ? Style::bold : Style::plain},
        status_cell(row.text("status")),
        count_cell(row.params()),
        bytes_cell(AtLeast::of(row.amount("file_bytes"))),
        time_cell(row.amount("saved_at"))};
    for (std::size_t column = first_metric; column < checkpoints.columns.size(); ++column) {
      const auto* value = std::get_if<double>(&checkpoints.rows[i][column]);
      cells.push_back(value != nullptr ? metric_cell(*value) : Cell{"-", Style::dim});
    }
    table.add(std::move(cells));
  }
  const auto terminal = Terminal::of(STDOUT_FILENO);
  print(table.draw(terminal) + "\n");
  print_paragraph(fmt::format("{}, {} in {}", counted(std::ssize(checkpoints), "checkpoint"),
                              bytes_cell(listed_bytes(checkpoints)).text, checkpoints[0].text("run")));
  if (const std::string footer = run_footer(index, checkpoints); !footer.empty()) print_paragraph(footer);
  const std::vector<std::string> dropped = table.dropped_titles(terminal);
  if (dropped.empty() || dropped.back() == "saved") return;
  const std::string what = dropped.size() > 4 ? counted(std::ssize(dropped), "more column") : joined(dropped, ", ");
  print_paragraph(fmt::format("No room for {}. Choose metrics with --metric GLOB.", what), Style::dim);
}

void note_unmatched_metrics(const ViewRows& checkpoints, const std::vector<std::string>& globs) {
  for (const std::string& glob : globs) {
    const auto matches = [&](const std::string& column) {
      return glob_matches(std::string(analysis::kMetricPrefix) + glob, column);
    };
    if (glob.empty() || std::any_of(checkpoints.columns.begin(), checkpoints.columns.end(), matches)) continue;
    note(fmt::format("No metric here matches '{}'.", printable(glob)));
  }
}

ExitCode run(const Arguments& arguments) {
  const RowFormat format = arguments.format();
  const std::unique_ptr<db::Connection> index = db::open_for_reading(arguments.index_file());
  const analysis::Scope scope = analysis::complete_scope(*index, arguments.get(kPath));
  ViewRows runs = analysis::list_runs(*index, scope);
  sort_listing(runs, arguments, "last_saved_at");
  if (arguments.get(kRuns) || !(scope.is_run || scope.is_checkpoint)) {
    format == RowFormat::table ? print_run_table(runs, scope, arguments.get(kSort) == "time")
                               : print_view_rows(runs, format);
    return kDone;
  }

  const std::vector<std::string> globs = arguments.get(kMetric);
  ViewRows checkpoints = analysis::list_checkpoints(*index, scope, globs);
  sort_listing(checkpoints, arguments, "saved_at");
  format == RowFormat::table ? print_checkpoint_table(*index, checkpoints) : print_view_rows(checkpoints, format);
  note_unmatched_metrics(checkpoints, globs);
  const std::int64_t runs_below = std::ssize(runs) - (scope.is_run && !scope.is_checkpoint ? 1 : 0);
  if (runs_below > 0)
    note(fmt::format("This path also holds {}: add --runs to list those.", counted(runs_below, "run")));
  return kDone;
}

}  // namespace

Command describe() {
  return {.name = "ls",
          .summary = "List runs, or a run's checkpoints with their metrics",
          .operands = {kPath},
          .options = {kSort, kMetric, kRuns, kFormatOption},
          .examples =
              "ckptdb ls\n"
              "ckptdb ls /data/checkpoints/vision --sort time\n"
              "ckptdb ls /data/checkpoints/vision/convnet --metric 'eval/*' --format csv",
          .run = run};
}

}  // namespace ckptdb::cli::ls_command
