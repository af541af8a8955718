#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <bit>
#include <cmath>

#include "cli/commands/value_options.h"
#include "cli/output/terminal.h"
#include "util/human.h"
#include "util/limits.h"

namespace ckptdb::cli {
namespace {

// The sketches of one side share about 16 MiB, within limits for each tensor.
std::size_t sketch_size_for(std::size_t tensors) {
  return std::bit_floor(
      std::clamp<std::size_t>(16 * limits::kMiB / sizeof(double) / std::max<std::size_t>(tensors, 1), 128, 16384));
}

template <typename T>
db::Value or_null(const std::optional<T>& known) {
  return known ? db::Value(*known) : db::Value();
}

Cell movement_cell(const analysis::ValueChange& change) {
  const std::int64_t before = change.before.non_finite_count();
  const std::int64_t after = change.after.non_finite_count();
  if (before + after > 0)
    return {fmt::format("{} → {} not finite", with_commas(before), with_commas(after)), Style::red};
  if (change.relative_change) return {fmt::format("{:.3g}%", 100 * *change.relative_change)};
  return {change.rms_change > 0 ? "from zeros" : "?"};
}

}  // namespace

analysis::ValueComparison diff_values(const analysis::Comparison& comparison, const analysis::ComparedSide& before,
                                      const analysis::ComparedSide& after, const std::vector<model::Role>& roles) {
  if (comparison.matched.empty()) return {};
  const std::size_t sketch_size = sketch_size_for(comparison.matched.size() + comparison.changes.size());
  const std::vector<analysis::ItemRead> first = read_with_progress(before.opened, before.options, roles, sketch_size);
  return analysis::compare_values(comparison, first,
                                  read_with_progress(after.opened, after.options, roles, sketch_size));
}

void add_value_rows(const analysis::ValueComparison& values, std::size_t width, RowPrinter& printer) {
  for (const analysis::ValueChange& change : values.changes) {
    const analysis::LeafRow& tensor = *change.tensors.after;
    std::vector<db::Value> row = {"values",
                                  tensor.item,
                                  std::string(to_string(tensor.role)),
                                  or_null(tensor.slot),
                                  or_null(tensor.name),
                                  fmt::format("{:016x}", change.before.digest),
                                  fmt::format("{:016x}", change.after.digest),
                                  tensor.path,
                                  db::Value(),
                                  std::int64_t{0},
                                  or_null(change.rms_change),
                                  or_null(change.relative_change)};
    row.resize(width);
    printer.add(row);
  }
}

void print_value_table(const analysis::ValueComparison& values, bool shows_all) {
  constexpr std::size_t kMostShown = 20;
  std::vector<const analysis::ValueChange*> shown;
  for (const analysis::ValueChange& change : values.changes) shown.push_back(&change);
  const bool is_cut = !shows_all && shown.size() > kMostShown;
  if (is_cut) {
    std::ranges::stable_sort(shown, {}, [](const analysis::ValueChange* one) {
      return std::pair(one->tensors.after->role,
                       one->after.non_finite_count() > 0 ? -HUGE_VAL : -one->relative_change.value_or(0));
    });
    shown.resize(kMostShown);
  }
  const bool has_items = std::ranges::any_of(
      shown, [&](const auto* one) { return one->tensors.after->item != shown[0]->tensors.after->item; });
  Table table({{"change"},
               {"item"},
               {"in"},
               {"name"},
               {"moved by", Align::right},
               {"rms before", Align::right, IfNarrow::drop},
               {"rms after", Align::right, IfNarrow::drop}});
  for (const analysis::ValueChange* change : shown) {
    const analysis::LeafRow& tensor = *change->tensors.after;
    table.add({{"values", Style::yellow},
               {has_items ? tensor.item : ""},
               {tensor.slot.value_or(std::string(to_string(tensor.role)))},
               {tensor.name_or_path()},
               movement_cell(*change),
               statistic_cell(change->before.rms),
               statistic_cell(change->after.rms)});
  }
  table.remove_empty_columns();
  if (!shown.empty()) print(table.draw(Terminal::of(STDOUT_FILENO)) + "\n");
  if (is_cut) print_paragraph("These moved most, with parameters first. --all shows every one.", Style::dim);
}

std::string value_summary(const analysis::ValueComparison& values) {
  return fmt::format("Values: {} changed, and {} the same bit for bit.", counted(std::ssize(values.changes), "tensor"),
                     with_commas(values.identical));
}

}  // namespace ckptdb::cli
