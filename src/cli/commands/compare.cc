#include "analysis/compare/compare.h"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>

#include "analysis/common/opened_checkpoint.h"
#include "cli/options/arguments.h"
#include "cli/options/keep_options.h"
#include "cli/output/cells.h"
#include "cli/output/terminal.h"
#include "db/connection/schema.h"
#include "model/words.h"
#include "util/human.h"
#include "util/location.h"
#include "util/text.h"
#include "util/utf8.h"

namespace ckptdb::cli::compare_command {
namespace {

using analysis::ComparedExperiment;
using analysis::CompareRequest;
using analysis::SweepTable;

constexpr ListOperand kPaths{.name = "PATH",
                             .help = "Experiments, or directories that hold some (default: the whole index)",
                             .is_required = false};
constexpr TextOption kBest{"best", "METRIC:min", "Rank by the lowest value of a metric, or with `:max` by the highest"};
constexpr ListOption kSetting{"setting", "GLOB", "Show the settings whose name matches, instead of those that differ"};

constexpr std::size_t kMostSettingsInTable = 8;
constexpr std::size_t kMostSettings = 1000;
constexpr std::size_t kSparklineWidth = 16;

template <typename T>
db::Value value_or_null(const std::optional<T>& optional) {
  return optional ? db::Value(*optional) : db::Value();
}

void print_sweep_rows(const SweepTable& sweep, bool is_ranked, RowFormat format) {
  std::vector<std::string> columns = {"experiment", "latest_checkpoint"};
  if (is_ranked) columns = {"experiment", "best_value", "best_step", "checkpoint", "checkpoint_value"};
  for (const std::string& name : sweep.setting_names) columns.push_back("setting:" + name);
  RowPrinter printer(format, columns);
  for (const ComparedExperiment& one : sweep.experiments) {
    const db::Value checkpoint = one.checkpoint ? db::Value(escape_bytes(*one.checkpoint)) : db::Value();
    std::vector<db::Value> row = {escape_bytes(one.location), checkpoint};
    if (is_ranked) {
      row = {row[0], value_or_null(one.best_value), value_or_null(one.best_step), checkpoint,
             value_or_null(one.checkpoint_value)};
    }
    row.insert(row.end(), one.settings.begin(), one.settings.end());
    printer.add(row);
  }
  printer.finish();
}

Cell nothing() { return {"-", Style::dim}; }

Cell setting_cell(const db::Value& value) {
  constexpr std::size_t kWidest = 32;
  if (const auto* text = std::get_if<std::string>(&value)) return {fit(printable(*text), kWidest)};
  if (const auto* integer = std::get_if<std::int64_t>(&value)) return {std::to_string(*integer)};
  const auto* real = std::get_if<double>(&value);
  return real != nullptr ? Cell{fmt::format("{}", *real)} : nothing();
}

// A setting's column is titled with the last part of its name, unless that would be ambiguous.
Column setting_column(const SweepTable& sweep, std::size_t place) {
  const auto last_part = [](std::string_view name) { return name.substr(name.rfind('/') + 1); };
  const std::string& name = sweep.setting_names[place];
  const bool is_distinct = std::ranges::count(sweep.setting_names, last_part(name), last_part) == 1 &&
                           !last_part(name).empty() && !words::kVagueSetting.has(last_part(name));
  const bool has_text = std::ranges::any_of(sweep.experiments, [&](const ComparedExperiment& one) {
    return std::holds_alternative<std::string>(one.settings[place]);
  });
  return {std::string(is_distinct ? last_part(name) : name), has_text ? Align::left : Align::right,
          place == 0 ? IfNarrow::cut : IfNarrow::drop};
}

// The nearest directory above all the experiments, or "" if they are on different storage.
std::string common_parent(const std::vector<ComparedExperiment>& experiments) {
  std::string_view parent = parent_of(experiments.front().location);
  for (const ComparedExperiment& one : experiments) {
    while (!is_within(parent_of(one.location), parent)) {
      if (is_top(parent)) return "";
      parent = parent_of(parent);
    }
  }
  return std::string(parent);
}

Table sweep_table(db::Connection& index, const SweepTable& sweep, const std::optional<std::string>& metric,
                  bool is_ranked) {
  std::vector<Column> columns = {{"experiment"}};
  for (std::size_t i = 0; i < sweep.setting_names.size(); ++i) columns.push_back(setting_column(sweep, i));
  if (metric) {
    columns.insert(columns.end(), {{*metric, Align::left, IfNarrow::keep},
                                   {is_ranked ? "best" : "last", Align::right, IfNarrow::keep},
                                   {"at step", Align::right, IfNarrow::keep}});
  }
  columns.push_back({is_ranked ? "checkpoint" : "latest"});
  Table table(std::move(columns));

  const std::string parent = common_parent(sweep.experiments);
  for (const ComparedExperiment& one : sweep.experiments) {
    const bool is_best = is_ranked && table.row_count() == 0 && one.best_value;
    std::vector<Cell> cells = {{parent.empty() ? one.location : std::string(relative_to(one.location, parent)),
                                is_best ? Style::bold : Style::plain}};
    for (const db::Value& value : one.settings) cells.push_back(setting_cell(value));
    if (metric) {
      const std::vector<model::Point> points = analysis::points_of(index, one.location, *metric);
      const bool shows_last = !is_ranked && !points.empty();
      const std::optional<double> value = shows_last ? points.back().value : one.best_value;
      const Amount step = shows_last ? points.back().step : one.best_step;
      cells.insert(cells.end(), {{sparkline(points, kSparklineWidth), Style::cyan},
                                 value ? metric_cell(*value) : nothing(),
                                 step ? Cell{std::to_string(*step)} : nothing()});
    }
    cells.push_back(one.checkpoint ? Cell{std::string(relative_to(*one.checkpoint, one.location))} : nothing());
    table.add(std::move(cells));
  }
  return table;
}

// The trial with the best value may have lost that checkpoint, so the best that still exists may be another trial's.
std::string advice_on(const std::vector<ComparedExperiment>& experiments, const analysis::Goal& goal) {
  if (!experiments.front().best_value) return fmt::format(" None has a finite {}.", goal.metric);
  const ComparedExperiment& best = *std::ranges::min_element(experiments, {}, [&](const ComparedExperiment& one) {
    return std::pair(!one.checkpoint, one.checkpoint_value.value_or(0) * (goal.wants_max ? -1 : 1));
  });
  if (!best.checkpoint) return fmt::format(" None has a good checkpoint whose {} is known.", goal.metric);
  return fmt::format(" Load {}, whose {} is {}.", short_location(*best.checkpoint), goal.metric,
                     metric_cell(best.checkpoint_value.value_or(0)).text);
}

// Returns how many settings there was no room for.
std::size_t print_sweep_table(db::Connection& index, const SweepTable& sweep, const CompareRequest& request) {
  const std::vector<ComparedExperiment>& experiments = sweep.experiments;
  if (experiments.empty()) {
    print_paragraph("There are no experiments here.");
    return 0;
  }
  const std::optional<std::string> metric =
      request.goal ? request.goal->metric : analysis::usual_loss(index, experiments);
  const Table table = sweep_table(index, sweep, metric, request.goal.has_value());
  const Terminal terminal = Terminal::of(STDOUT_FILENO);
  print(table.draw(terminal) + "\n");
  const std::string parent = common_parent(experiments);
  print_paragraph(fmt::format("{}{}.{}", counted(std::ssize(experiments), "experiment"),
                              parent.empty() ? "" : " in " + parent,
                              request.goal ? advice_on(experiments, *request.goal) : ""));
  return table.dropped_titles(terminal).size();
}

ExitCode run(const Arguments& arguments) {
  const RowFormat format = arguments.format();
  CompareRequest request{.setting_globs = arguments.get(kSetting)};
  if (const std::optional<std::string> text = arguments.get(kBest)) {
    const analysis::BestRule rule = parse_best_rule(kBest.name, *text);
    request.goal = {rule.metric, rule.wants_max};
  }
  const bool is_for_people = format == RowFormat::table;
  request.most_settings = is_for_people && request.setting_globs.empty() ? kMostSettingsInTable : kMostSettings;
  const std::unique_ptr<db::Connection> index = db::open_for_reading(arguments.index_file());
  for (const std::string& path : arguments.get(kPaths))
    request.scopes.push_back(analysis::complete_scope(*index, path));
  if (request.scopes.empty()) request.scopes.push_back(analysis::complete_scope(*index, std::nullopt));

  const SweepTable sweep = analysis::compare_experiments(*index, request);
  std::size_t left_out = sweep.settings_left_out;
  if (is_for_people) {
    left_out += print_sweep_table(*index, sweep, request);
  } else {
    print_sweep_rows(sweep, request.goal.has_value(), format);
  }
  flush();
  if (left_out > 0) {
    note(fmt::format("No room for {}. Choose some with --setting GLOB.",
                     counted(static_cast<std::int64_t>(left_out), "more setting")));
  }
  for (const std::string& glob : request.setting_globs) {
    const auto matches = [&](const std::string& name) { return glob_matches(glob, name); };
    if (glob.empty() || sweep.settings_left_out > 0 || std::ranges::any_of(sweep.setting_names, matches)) continue;
    note(fmt::format("No setting here matches '{0}'. A nested one needs '*/{0}'.", printable(glob)));
  }
  return kDone;
}

}  // namespace

Command describe() {
  return {.name = "compare",
          .summary = "Compare experiments: the settings that differ, a curve, and the checkpoint to load",
          .operands = {kPaths},
          .options = {kBest, kSetting, kFormatOption},
          .examples =
              "ckptdb compare sweep --best eval/loss:min\n"
              "ckptdb compare sweep/trial_2 sweep/trial_5 --setting 'optimizer/*'\n"
              "ckptdb compare --best eval/accuracy:max --format csv",
          .run = run};
}

}  // namespace ckptdb::cli::compare_command
