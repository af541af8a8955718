#include "cli/output/table.h"

#include <algorithm>
#include <utility>

#include "util/utf8.h"

namespace ckptdb::cli {
namespace {

constexpr std::size_t kGap = 2;
constexpr std::size_t kNarrowest = 12;
constexpr std::size_t kPreferredWidth = 48;  // Columns are dropped before text is cut to less than this.

}  // namespace

void Table::add(std::vector<Cell> row) {
  row.resize(columns_.size());
  for (Cell& cell : row) cell.text = printable(cell.text);
  rows_.push_back(std::move(row));
}

void Table::remove_empty_columns() {
  for (std::size_t i = columns_.size(); i-- > 0;) {
    if (std::any_of(rows_.begin(), rows_.end(), [&](const auto& row) { return !row[i].text.empty(); })) continue;
    columns_.erase(columns_.begin() + i);
    for (auto& row : rows_) row.erase(row.begin() + i);
  }
}

bool Table::can_cut(std::size_t column) const {
  return columns_[column].align == Align::left && columns_[column].if_narrow == IfNarrow::cut;
}

Table::Widths Table::widths_for(const Terminal& terminal) const {
  Widths widths;
  std::size_t total = 0;  // This counts a gap after the last column too.
  std::size_t excess_width = 0;
  for (std::size_t i = 0; i < columns_.size(); ++i) {
    std::size_t width = display_width(printable(columns_[i].title));
    for (const auto& row : rows_) width = std::max(width, display_width(row[i].text));
    widths.emplace_back(width);
    total += width + kGap;
    if (can_cut(i) && width > kPreferredWidth) excess_width += width - kPreferredWidth;
  }
  if (!terminal.width) return widths;

  const std::size_t room = *terminal.width + kGap;
  for (std::size_t i = columns_.size(); i-- > 0 && total - excess_width > room;) {
    if (columns_[i].if_narrow == IfNarrow::drop) total -= *std::exchange(widths[i], std::nullopt) + kGap;
  }
  for (; total > room; --total) {
    std::size_t* widest = nullptr;
    for (std::size_t i = 0; i < widths.size(); ++i) {
      if (can_cut(i) && widths[i] > (widest != nullptr ? *widest : kNarrowest)) widest = &*widths[i];
    }
    if (widest == nullptr) break;
    --*widest;
  }
  return widths;
}

std::vector<std::string> Table::dropped_titles(const Terminal& terminal) const {
  const Widths widths = widths_for(terminal);
  std::vector<std::string> titles;
  for (std::size_t i = 0; i < widths.size(); ++i) {
    if (!widths[i]) titles.push_back(printable(columns_[i].title));
  }
  return titles;
}

std::string Table::draw(const Terminal& terminal) const {
  const Widths widths = widths_for(terminal);
  std::string out;
  const auto draw_row = [&](const std::vector<Cell>& row) {
    std::size_t pending_spaces = 0;
    for (std::size_t i = 0; i < row.size(); ++i) {
      if (!widths[i]) continue;
      const std::string text = fit(row[i].text, *widths[i]);
      const std::size_t padding = *widths[i] - display_width(text);
      if (columns_[i].align == Align::right) pending_spaces += padding;
      if (!text.empty()) out.append(std::exchange(pending_spaces, 0), ' ') += terminal.styled(text, row[i].style);
      pending_spaces += kGap + (columns_[i].align == Align::left ? padding : 0);
    }
    out += '\n';
  };
  std::vector<Cell> titles;
  titles.reserve(columns_.size());
  for (const Column& column : columns_) titles.push_back({printable(column.title), Style::bold});
  if (std::any_of(titles.begin(), titles.end(), [](const Cell& title) { return !title.text.empty(); }))
    draw_row(titles);
  for (const auto& row : rows_) draw_row(row);
  return out;
}

}  // namespace ckptdb::cli
