#include "cli/output/listing_tables.h"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <map>

#include "cli/output/cells.h"
#include "cli/output/terminal.h"
#include "util/human.h"
#include "util/location.h"
#include "util/text.h"
#include "util/utf8.h"

namespace ckptdb::cli {
namespace {

using analysis::AtLeast;
using analysis::ViewRows;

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

// Adds a column for each metric, and returns the metrics' column names in `rows`.
std::vector<std::string> append_metric_titles(const ViewRows& rows, std::vector<Column>& columns) {
  std::vector<std::string> metrics;
  for (const std::string& column : rows.columns) {
    if (!column.starts_with(analysis::kMetricPrefix)) continue;
    columns.push_back({column.substr(analysis::kMetricPrefix.size()), Align::right,
                       metrics.empty() ? IfNarrow::keep : IfNarrow::drop});
    metrics.push_back(column);
  }
  return metrics;
}

void append_metric_cells(const ViewRows::Row& row, const std::vector<std::string>& metrics, std::vector<Cell>& cells) {
  for (const std::string& metric : metrics) {
    const double* value = row.has(metric) ? std::get_if<double>(&row.value(metric)) : nullptr;
    cells.push_back(value != nullptr ? metric_cell(*value) : Cell{"-", Style::dim});
  }
}

void say_dropped_metrics(const Table& table, const std::vector<std::string>& metrics) {
  std::vector<std::string> dropped = table.dropped_titles(Terminal::of(STDOUT_FILENO));
  std::erase_if(dropped, [&](const std::string& title) {
    return std::ranges::count(metrics, std::string(analysis::kMetricPrefix) + title) == 0;
  });
  if (dropped.empty()) return;
  const std::string what = dropped.size() > 4 ? counted(std::ssize(dropped), "more column") : joined(dropped, ", ");
  print_paragraph(fmt::format("No room for {}. Choose metrics with --metric GLOB.", what), Style::dim);
}

Cell state_cell(const std::string& state) {
  return {state, state == "stopped" ? Style::yellow : state == "training" ? Style::cyan : Style::dim};
}

std::vector<Cell> run_or_series_cells(Cell name, const ViewRows::Row& row, std::string owner,
                                      const std::vector<std::string>& metrics) {
  const Amount step = row.amount("latest_step");
  std::vector<Cell> cells = {std::move(name),
                             {with_commas(row.amount("checkpoint_count").value_or(0))},
                             step ? Cell{std::to_string(*step)} : Cell{"-", Style::dim},
                             count_cell(row.params()),
                             bytes_cell(AtLeast::of(row.amount("file_bytes"))),
                             time_cell(row.amount("last_saved_at")),
                             {std::move(owner)},
                             state_cell(row.has("state") ? row.text("state") : ""),
                             problem_counts_cell(row)};
  append_metric_cells(row, metrics, cells);
  return cells;
}

// Names that differ in more than their step make one series each, so a run with many series gets no such lines.
void add_series_lines(const ViewRows& series, const std::vector<std::string>& metrics, Table& table) {
  constexpr std::size_t kMostSeries = 8;
  if (series.size() < 2 || series.size() > kMostSeries) return;
  for (std::size_t i = 0; i < series.size(); ++i) {
    const std::string name = series[i].text("series");
    const Cell label{fmt::format("{} {}", i + 1 < series.size() ? "├" : "└", name.empty() ? "(numbers)" : name),
                     Style::dim};
    table.add(run_or_series_cells(label, series[i], "", metrics));
  }
}

// The last good checkpoint of each series whose latest is not good.
std::vector<std::string> last_good_names(const ViewRows& checkpoints) {
  std::map<std::string, std::size_t> last_good;
  for (std::size_t i = 0; i < checkpoints.size(); ++i) {
    if (checkpoints[i].amount("is_good") != 1) continue;
    std::size_t& last = last_good.try_emplace(checkpoints[i].text("series"), i).first->second;
    if (checkpoints[i].amount("is_latest") == 1 || checkpoints[i].amount("step") > checkpoints[last].amount("step"))
      last = i;
  }
  std::vector<std::string> names;
  for (const auto& [series, i] : last_good) {
    if (checkpoints[i].amount("is_latest") != 1) names.emplace_back(name_of(checkpoints[i].text("checkpoint")));
  }
  return names;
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
  db::Statement state = index.prepare("SELECT state FROM experiments WHERE experiment = ? AND state NOT NULL");
  const bool has_state = state.with(checkpoints[0].text("experiment")).step();
  return std::string(trimmed(
      (has_state ? sentence("State", {std::string(state.text(0))}) : "") + sentence("Latest complete", latest) +
      sentence("Last good", checkpoints.size() > 1 ? last_good_names(checkpoints) : std::vector<std::string>()) +
      sentence("Symlinks", links)));
}

}  // namespace

void print_run_table(db::Connection& index, const ViewRows& runs, const analysis::Scope& scope,
                     const std::vector<std::string>& metric_globs, bool is_by_time) {
  std::vector<Column> columns = {{"run"},
                                 {"ckpts", Align::right},
                                 {"latest", Align::right},
                                 {"params", Align::right, is_by_time ? IfNarrow::drop : IfNarrow::keep},
                                 {"size", Align::right},
                                 {"last saved", Align::left, is_by_time ? IfNarrow::keep : IfNarrow::drop},
                                 {"owner", Align::left, IfNarrow::drop},
                                 {"state", Align::left, IfNarrow::drop},
                                 {"not complete"}};
  const std::vector<std::string> metrics = append_metric_titles(runs, columns);
  Table table(std::move(columns));
  std::int64_t checkpoints = 0;
  bool has_several_owners = false;
  for (std::size_t i = 0; i < runs.size(); ++i) has_several_owners |= runs[i].text("owner") != runs[0].text("owner");
  for (std::size_t i = 0; i < runs.size(); ++i) {
    const ViewRows::Row run = runs[i];
    checkpoints += run.amount("checkpoint_count").value_or(0);
    const Cell name{pasteable_name(analysis::run_or_experiment(index, unescape_bytes(run.text("run"))), scope)};
    table.add(run_or_series_cells(name, run, has_several_owners ? run.text("owner") : "", metrics));
    add_series_lines(analysis::list_series(index, run.text("run"), metric_globs), metrics, table);
  }
  table.remove_empty_columns();
  if (runs.size() > 0) print(table.draw(Terminal::of(STDOUT_FILENO)) + "\n");
  print_paragraph(fmt::format("{}, {}, {} in {}", counted(std::ssize(runs), "run"), counted(checkpoints, "checkpoint"),
                              bytes_cell(listed_bytes(runs)).text, scope_text(scope)));
  say_dropped_metrics(table, metrics);
}

void print_checkpoint_table(db::Connection& index, const ViewRows& checkpoints) {
  std::vector<Column> columns = {{"checkpoint"},
                                 {"status", Align::left, IfNarrow::keep},
                                 {"params", Align::right},
                                 {"size", Align::right},
                                 {"saved", Align::left, IfNarrow::drop}};
  const std::vector<std::string> metrics = append_metric_titles(checkpoints, columns);
  Table table(std::move(columns));
  for (std::size_t i = 0; i < checkpoints.size(); ++i) {
    const ViewRows::Row row = checkpoints[i];
    std::vector<Cell> cells = {
        {std::string(name_of(row.text("checkpoint"))), row.amount("is_latest") == 1 ? Style::bold : Style::plain},
        status_cell(row.text("status")),
        count_cell(row.params()),
        bytes_cell(AtLeast::of(row.amount("file_bytes"))),
        time_cell(row.amount("saved_at"))};
    append_metric_cells(row, metrics, cells);
    table.add(std::move(cells));
  }
  print(table.draw(Terminal::of(STDOUT_FILENO)) + "\n");
  print_paragraph(fmt::format("{}, {} in {}", counted(std::ssize(checkpoints), "checkpoint"),
                              bytes_cell(listed_bytes(checkpoints)).text, checkpoints[0].text("run")));
  if (const std::string footer = run_footer(index, checkpoints); !footer.empty()) print_paragraph(footer);
  say_dropped_metrics(table, metrics);
}

}  // namespace ckptdb::cli
