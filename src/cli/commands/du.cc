#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>

#include "analysis/common/opened_checkpoint.h"
#include "analysis/inspect/listing.h"
#include "analysis/space/space.h"
#include "cli/options/arguments.h"
#include "cli/output/cells.h"
#include "cli/output/terminal.h"
#include "db/connection/schema.h"
#include "util/human.h"
#include "util/utf8.h"

namespace ckptdb::cli::du_command {
namespace {

using analysis::SpaceKey;
using analysis::SpaceShare;

constexpr OptionalOperand kPath{"PATH", "Count only what is at or under this path (default: the whole index)"};
constexpr TextOption kBy{
    .name = "by",
    .value_name = "KEY",
    .help = "Group by run (default), experiment, dir, owner, status, format, role, dtype or label:NAME",
    .choices = "run experiment dir owner status format role dtype label:"};
constexpr NumberOption kDepth{.name = "depth",
                              .value_name = "N",
                              .help = "Group by the directories N levels down (default: 1). It implies --by dir",
                              .min = 0};
constexpr NumberOption kTop{"top", "N", "Show the N largest rows, and sum the rest in one row"};
constexpr Flag kAll{"all", "Show every row, even on a terminal"};

double part_of(const SpaceShare& part, const SpaceShare& whole) {
  return whole.file_bytes > 0 ? static_cast<double>(part.file_bytes) / static_cast<double>(whole.file_bytes) : 0;
}

std::string size_of_share(const SpaceShare& share) {
  return (share.is_lower_bound ? "≥ " : "") + human_bytes(share.file_bytes);
}

// Keeps the `count` largest shares and sums the rest in one, so that the rows still add up to the total.
void keep_largest(std::vector<SpaceShare>& shares, std::size_t count, const SpaceKey& key) {
  if (shares.size() <= count) return;
  SpaceShare rest{.note = "the rest"};
  for (std::size_t i = count; i < shares.size(); ++i) rest.add(shares[i]);
  // A checkpoint may count in several of these rows.
  if (key.is_of_tensors() || key.kind == SpaceKey::Kind::format) rest.checkpoint_count.reset();
  shares.resize(count);
  shares.push_back(rest);
}

void print_space_rows(const analysis::Space& space, const SpaceKey& key, RowFormat format) {
  RowPrinter rows(format, {key.kind == SpaceKey::Kind::label ? "label" : key.name, "checkpoint_count", "file_bytes",
                           "other_bytes", "share", "is_lower_bound", "note", "freed_bytes"});
  for (const SpaceShare& share : space.shares) {
    db::Value value;
    if (share.value) value = key.is_location() ? escape_bytes(*share.value) : *share.value;
    rows.add({value, share.checkpoint_count ? db::Value(*share.checkpoint_count) : db::Value(), share.file_bytes,
              share.other_bytes, part_of(share, space.total), std::int64_t{share.is_lower_bound ? 1 : 0},
              share.value ? db::Value() : std::string(share.note),
              share.freed_bytes ? db::Value(*share.freed_bytes) : db::Value()});
  }
  rows.finish();
}

void print_space_table(const analysis::Space& space, const SpaceKey& key, db::Connection& index,
                       const analysis::Scope& scope) {
  const Terminal terminal = Terminal::of(STDOUT_FILENO);
  const std::size_t bar_width = terminal.width.value_or(100) >= 100 ? 20 : 10;
  const bool has_links = std::ranges::any_of(
      space.shares, [](const SpaceShare& share) { return share.freed_bytes && share.freed_bytes < share.file_bytes; });
  std::vector<Column> columns = {
      {key.name}, {"checkpoints", Align::right}, {"size", Align::right}, {"share", Align::right}, {""}};
  if (has_links) columns.insert(columns.begin() + 3, {"frees", Align::right});
  Table table(std::move(columns));
  for (const SpaceShare& share : space.shares) {
    std::string name = share.value.value_or("");
    if (share.value && key.kind == SpaceKey::Kind::run) name = analysis::run_or_experiment(index, name);
    if (share.value && key.is_location()) name = pasteable_name(name, scope);
    const double part = part_of(share, space.total);
    std::vector<Cell> cells = {share.value ? Cell{name} : Cell{fmt::format("({})", share.note), Style::dim},
                               {share.checkpoint_count > 0 ? with_commas(*share.checkpoint_count) : ""},
                               {size_of_share(share)},
                               {part > 0 && part < 0.0005 ? "<0.1%" : fmt::format("{:.1f}%", 100 * part)},
                               {share_bar(part, bar_width), share.value ? Style::cyan : Style::dim}};
    if (has_links) cells.insert(cells.begin() + 3, {human_bytes(share.freed_bytes.value_or(0))});
    table.add(std::move(cells));
  }
  if (table.row_count() > 0) print(table.draw(terminal) + "\n");

  const SpaceShare& total = space.total;
  std::string summary = fmt::format("{}{} ({} on disk): {} in {}, and {} in other files.", size_of_share(total),
                                    ShortPaths(scope).where(), human_bytes(space.disk_bytes),
                                    human_bytes(total.file_bytes - total.other_bytes),
                                    counted(*total.checkpoint_count, "checkpoint"), human_bytes(total.other_bytes));
  if (total.is_lower_bound) summary += " Some storage could not be read: see `ckptdb check`.";
  print(paragraph(summary, 0, terminal));
}

SpaceKey given_key(const Arguments& arguments) {
  const Amount depth = arguments.get(kDepth);
  SpaceKey key = SpaceKey::parse(arguments.get(kBy).value_or(depth ? "dir" : "run"));
  if (depth && key.kind != SpaceKey::Kind::dir) throw Fatal("--depth goes only with --by dir");
  key.depth = depth.value_or(key.depth);
  return key;
}

ExitCode run(const Arguments& arguments) {
  const SpaceKey key = given_key(arguments);
  const RowFormat format = arguments.format();
  const Amount top = arguments.get(kTop);
  const std::unique_ptr<db::Connection> index = db::open_for_reading(arguments.index_file());
  const analysis::Scope scope = analysis::complete_scope(*index, arguments.get(kPath));
  analysis::Space space = analysis::measure_space(*index, scope, key);

  // A long table is cut on a terminal, because the largest rows come first and would scroll out of sight.
  constexpr std::size_t kScreenful = 25;
  const std::size_t all = space.shares.size();
  const bool is_cut_to_fit = !top && !arguments.get(kAll) && format == RowFormat::table &&
                             Terminal::of(STDOUT_FILENO).width && all > kScreenful + 5;
  keep_largest(space.shares, is_cut_to_fit ? kScreenful : top.value_or(all), key);
  format == RowFormat::table ? print_space_table(space, key, *index, scope) : print_space_rows(space, key, format);
  if (is_cut_to_fit) print(fmt::format("--all shows the other {} rows.\n", with_commas(all - kScreenful)));
  return kDone;
}

}  // namespace

Command describe() {
  return {.name = "du",
          .summary = "Show what takes the space, largest first",
          .operands = {kPath},
          .options = {kBy, kDepth, kTop, kAll, kFormatOption},
          .examples =
              "ckptdb du\n"
              "ckptdb du /data/checkpoints/language --by role\n"
              "ckptdb du --by dir --depth 2\n"
              "ckptdb du --by label:team --format csv",
          .run = run};
}

}  // namespace ckptdb::cli::du_command
