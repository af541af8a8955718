#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>

#include "analysis/common/relatives.h"
#include "analysis/inspect/tree_lines.h"
#include "cli/commands/value_options.h"
#include "cli/options/checkpoint_options.h"
#include "cli/output/cells.h"
#include "cli/output/terminal.h"
#include "db/queries/checkpoints.h"
#include "util/human.h"
#include "util/text.h"
#include "util/utf8.h"

namespace ckptdb::cli::show_command {
namespace {

using analysis::AtLeast;

constexpr RequiredOperand kPath{"PATH", "A checkpoint, one of its items, or a _METADATA file under any name"};
constexpr Flag kAll{"all", "Print one line for each leaf, instead of grouping similar ones", 'a'};
constexpr Flag kValues{"values",
                       "Print each tensor's statistics and digest: from the index if it has them, else from storage"};
constexpr ListOption kRole{"role", "ROLE",
                           "Show only this role. GLOB=ROLE instead assigns ROLE to the leaves whose path matches"};

std::string shortened(std::vector<std::string> names, std::size_t most) {
  if (names.size() > most && names.size() - most > 1) {
    names[most] = fmt::format("and {} more", names.size() - most);
    names.resize(most + 1);
  }
  return joined(names, ", ");
}

std::string shown_metrics(const analysis::OpenedCheckpoint& opened, bool shows_all) {
  constexpr std::size_t kMostShown = 8;
  db::Statement row = opened.views->prepare("SELECT name, value, non_finite FROM metrics WHERE checkpoint_id = ?");
  std::vector<std::string> metrics;
  for (row.with(opened.checkpoint_id); row.step();) {
    metrics.push_back(fmt::format("{}={}", row.text(0), metric_cell(db::metric_in(row, 1)).text));
  }
  std::sort(metrics.begin(), metrics.end(), natural_less);
  return shortened(std::move(metrics), shows_all ? SIZE_MAX : kMostShown);
}

std::string shown_imports(const analysis::OpenedCheckpoint& opened, bool shows_all) {
  constexpr std::size_t kMostShown = 12;
  std::vector<std::string> names;
  for (db::Statement row = opened.select("SELECT DISTINCT name FROM imports WHERE {} AND NOT is_allowed ORDER BY name");
       row.step();) {
    names.emplace_back(row.text(0));
  }
  if (names.empty()) return "";
  return shortened(std::move(names), shows_all ? SIZE_MAX : kMostShown) + " (not allowed by weights_only)";
}

std::string shown_items(const analysis::Contents& contents) {
  std::vector<std::string> items;
  for (const analysis::ItemRow& item : contents.items) {
    std::vector<std::string> facts;
    if (item.format) facts.push_back(*item.format);
    if (item.status != "complete") facts.push_back(item.status);
    items.push_back(facts.empty() ? item.name : fmt::format("{} ({})", item.name, joined(facts, ", ")));
  }
  return joined(items, ", ");
}

// Only the user's index knows the pointers, since they come from other checkpoints.
std::string shown_relatives(const std::vector<analysis::Relative>& all, bool are_origins, bool shows_all) {
  constexpr std::size_t kMostShown = 3;
  std::vector<std::string> names;
  for (const analysis::Relative& one : all) {
    if (one.is_origin == are_origins) names.push_back(short_location(one.location));
  }
  return shortened(std::move(names), shows_all ? SIZE_MAX : kMostShown);
}

// The counters that the number in the name does not tell already.
std::string shown_counters(const db::Statement& row) {
  std::vector<std::string> counters;
  if (!row.is_null(6) && row.amount(6) != row.amount(1)) counters.push_back(fmt::format("step {}", row.integer(6)));
  if (!row.is_null(7) && row.text(7) != row.text(1)) counters.push_back(fmt::format("epoch {:g}", *row.real(7)));
  return joined(counters, ", ");
}

void print_checkpoint_facts(const analysis::OpenedCheckpoint& opened, const analysis::Contents& contents,
                            const std::shared_ptr<db::Connection>& index, bool shows_all) {
  db::Statement select = opened.views->prepare(
      "SELECT status, step, saved_at, save_seconds, file_count, file_bytes, global_step, epoch FROM checkpoints WHERE "
      "checkpoint_id = ?");
  select.with(opened.checkpoint_id).step();
  const bool is_part = opened.location != opened.checkpoint;
  std::string saved = time_cell(select.amount(2)).text;
  if (const std::optional<double> seconds = select.real(3)) saved += ", in " + human_seconds(*seconds);
  const std::string files =
      fmt::format("{} in {}", bytes_cell(AtLeast::of(select.amount(5))).text, counted(select.integer(4), "file"));

  print_paragraph(opened.location, Style::bold);
  const auto print_fact = [](std::string_view title, const Cell& value) {
    if (value.text.empty()) return;
    print(Terminal::of(STDOUT_FILENO).styled(fmt::format("{:9}", title), Style::dim));
    print_paragraph(value.text, value.style, 9);
  };
  Cell status = status_cell(select.text(0));
  if (is_part && select.text(0) != "complete") status.text += " (the checkpoint as a whole)";
  print_fact("status", status);
  print_fact("step", {std::string(select.text(1))});
  print_fact("records", {shown_counters(select)});
  print_fact("saved", {saved});
  print_fact("size", {is_part ? "" : files});
  const bool is_own_item =
      !contents.leaves.empty() && contents.leaves[0].item_is_checkpoint && contents.items.size() == 1;
  print_fact("format", {is_own_item ? contents.items[0].format.value_or("") : ""});
  print_fact("items", {is_own_item ? "" : shown_items(contents)});
  print_fact("mesh", {meshes_text(contents.leaves)});
  print_fact("metrics", {shown_metrics(opened, shows_all)});
  print_fact("imports", {shown_imports(opened, shows_all), Style::yellow});
  print_fact("values", values_fact(opened, index));
  const auto relatives = index ? analysis::relatives_of(*index, opened.checkpoint) : std::vector<analysis::Relative>();
  print_fact("from", {shown_relatives(relatives, true, shows_all)});
  print_fact("named by", {shown_relatives(relatives, false, shows_all)});
}

Cell tree_label(const analysis::TreeLine& line) {
  std::string text;
  for (std::size_t level = 0; level < line.has_more.size(); ++level) {
    const bool is_own = level + 1 == line.has_more.size();
    text += line.has_more[level] ? (is_own ? "├ " : "│ ") : (is_own ? "└ " : "  ");
  }
  text += line.label.empty() ? "." : line.label;
  return line.summary.empty() ? Cell{text} : Cell{text + " " + line.summary, Style::cyan};
}

void print_tree(const analysis::Contents& contents, bool shows_all) {
  Table table({{"tree"},
               {"shape", Align::left, IfNarrow::keep},
               {"dtype", Align::left, IfNarrow::keep},
               {"sharding", Align::left, IfNarrow::drop},
               {"elements", Align::right, IfNarrow::drop},
               {"size", Align::right, IfNarrow::drop}});
  // A column that would hold only question marks is left out.
  const auto any_has = [&](auto has) { return std::any_of(contents.leaves.begin(), contents.leaves.end(), has); };
  const bool has_dtypes = any_has([](const analysis::LeafRow& leaf) { return leaf.dtype.has_value(); });
  const bool has_counts = any_has([](const analysis::LeafRow& leaf) { return leaf.totals.elements.value > 1; });
  const bool has_sizes = any_has([](const analysis::LeafRow& leaf) { return leaf.totals.logical_bytes.value > 0; });
  for (const analysis::TreeLine& line : analysis::tree_lines(contents.leaves, !shows_all)) {
    std::vector<Cell> cells(6);
    cells[0] = tree_label(line);
    if (line.leaf != nullptr && line.leaf->is_tensor) {
      cells[1] = {line.leaf->shape.text()};
      cells[2] = {line.leaf->dtype.value_or(has_dtypes ? "?" : "")};
      cells[3] = {partition_text(*line.leaf)};
    } else if (line.leaf != nullptr) {
      cells[1] = {line.leaf->value_type.value_or("?"), Style::dim};
    }
    if (line.totals.tensors.value > 0 && has_counts) cells[4] = count_cell(line.totals.elements);
    if (line.totals.tensors.value > 0 && has_sizes) cells[5] = bytes_cell(line.totals.logical_bytes);
    table.add(std::move(cells));
  }
  table.remove_empty_columns();
  print("\n" + table.draw(Terminal::of(STDOUT_FILENO)));
}

void print_role_totals(const analysis::Contents& contents) {
  Table table({{"role"},
               {"tensors", Align::right},
               {"elements", Align::right},
               {"size", Align::right},
               {"stored", Align::right}});
  const auto add = [&](std::string_view name, const analysis::TensorTotals& totals, Style style) {
    table.add({{std::string(name), style},
               {(totals.tensors.is_exact ? "" : "≥ ") + with_commas(totals.tensors.value)},
               count_cell(totals.elements),
               bytes_cell(totals.logical_bytes),
               bytes_cell(totals.stored_bytes)});
  };
  const model::PerRole<analysis::TensorTotals> by_role = contents.totals_by_role();
  analysis::TensorTotals total;
  for (std::size_t role = 0; role < by_role.size(); ++role) {
    if (by_role[role].tensors.value == 0) continue;
    add(model::kRoleNames[role], by_role[role], Style::plain);
    total += by_role[role];
  }
  if (table.row_count() > 1) add("total", total, Style::bold);
  if (table.row_count() > 0) print("\n" + table.draw(Terminal::of(STDOUT_FILENO)));
  const auto is_bounded = [](const analysis::LeafRow& leaf) { return !leaf.shape.whole && leaf.shape.piece; };
  if (std::any_of(contents.leaves.begin(), contents.leaves.end(), is_bounded)) {
    print("\n");
    print_paragraph("A shape after ≥ is one device's piece. The whole tensor may be larger.", Style::dim);
  }
}

// If the user named one item, the problems of the checkpoint's other items are left out.
void print_checkpoint_problems(const analysis::OpenedCheckpoint& opened, bool is_table) {
  db::Statement row = opened.views->prepare(fmt::format(
      "SELECT severity, location, message FROM problems WHERE checkpoint_id = ?2 AND ({} OR location = checkpoint)",
      db::within("location")));
  for (row.with(db::Path{opened.location}, opened.checkpoint_id); row.step();) {
    const std::string heading = fmt::format("{}: {}", row.text(0), short_location(row.path(1)));
    if (!is_table) {
      note(printable(fmt::format("{}: {}", heading, row.text(2))));
      continue;
    }
    const Style style = row.text(0) == "error" ? Style::red : Style::yellow;
    print("\n" + Terminal::of(STDOUT_FILENO).styled(printable(heading), style) + "\n  ");
    print_paragraph(row.text(2), Style::plain, 2);
  }
}

ExitCode run(const Arguments& arguments) {
  const RowFormat format = arguments.format();
  const std::vector<model::Role> roles = selected_roles(arguments, kRole);
  const std::shared_ptr<db::Connection> index = index_if_any(arguments);
  const analysis::CheckpointOpener reader(index, read_choices(arguments, kRole));
  const std::string location = reader.locate(arguments.get(kPath));
  const analysis::OpenedCheckpoint opened = open_checkpoint(reader, location, reader.options_for(location));
  ExitCode code = kDone;
  if (arguments.get(kValues)) {
    if (format == RowFormat::table)
      print_checkpoint_facts(opened, analysis::contents_of(opened), index, arguments.get(kAll));
    code = show_values(open_values(opened, reader, index, roles), roles, format);
  } else if (format == RowFormat::table) {
    analysis::Contents contents = analysis::contents_of(opened);
    print_checkpoint_facts(opened, contents, index, arguments.get(kAll));
    contents.keep_only(roles);
    if (!contents.leaves.empty()) print_tree(contents, arguments.get(kAll));
    print_role_totals(contents);
  } else {
    db::Statement tensors =
        opened.select("SELECT * FROM tensors WHERE {}" + role_condition(roles) + " ORDER BY item_id, position");
    print_rows(tensors, format);
  }
  print_checkpoint_problems(opened, format == RowFormat::table);
  return code;
}

}  // namespace

Command describe() {
  return {.name = "show",
          .summary = "Show what a checkpoint holds, as a tree. Needs no index",
          .operands = {kPath},
          .options = {kAll, kValues, kRole, kFollowSymlinksOption, kAnonymousOption, kFormatOption},
          .examples =
              "ckptdb show /data/checkpoints/vision/cifar/convnet/5000\n"
              "ckptdb show gs://my-bucket/run/1000/params --all\n"
              "ckptdb show ~/Downloads/_METADATA --role param --format csv",
          .run = run};
}

}  // namespace ckptdb::cli::show_command
