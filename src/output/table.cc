#include "output/table.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "util/utf8.h"

namespace ckptdb::output {
namespace {

constexpr std::size_t kGap = 2;
constexpr std::size_t kNarrowest = 12;

}  // namespace

void Table::add(std::vector<Cell> row) {
  row.resize(columns_.size());
  for (Cell& cell : row) cell.text = printable(cell.text);
  rows_.push_back(std::move(row));
}

std::vector<std::size_t> Table::widths_for(const Terminal& terminal) const {
  std::vector<std::size_t> widths;
  for (std::size_t i = 0; i < columns_.size(); ++i) {
    widths.push_back(display_width(printable(columns_[i].title)));
    for (const auto& row : rows_) widths[i] = std::max(widths[i], display_width(row[i].text));
  }
  if (!terminal.width || widths.empty()) return widths;

  std::vector<std::size_t> cut = widths;
  for (std::size_t total = std::accumulate(cut.begin(), cut.end(), kGap * (cut.size() - 1)); total > *terminal.width;
       --total) {
    std::size_t* widest = nullptr;
    for (std::size_t i = 0; i < cut.size(); ++i) {
      if (columns_[i].align == Align::left && cut[i] > (widest != nullptr ? *widest : kNarrowest)) widest = &cut[i];
    }
    if (widest == nullptr) break;
    --*widest;
  }
  return cut;
}

std::string Table::draw(const Terminal& terminal) const {
  const std::vector<std::size_t> widths = widths_for(terminal);
  std::string out;
  const auto draw_row = [&](const std::vector<Cell>& row) {
    std::size_t spaces_owed = 0;
    for (std::size_t i = 0; i < row.size(); ++i) {
      const std::string text = fit(row[i].text, widths[i]);
      const std::size_t padding = widths[i] - display_width(text);
      if (columns_[i].align == Align::right) spaces_owed += padding;
      if (!text.empty()) out.append(std::exchange(spaces_owed, 0), ' ') += terminal.styled(text, row[i].style);
      spaces_owed += kGap + (columns_[i].align == Align::left ? padding : 0);
    }
    out += '\n';
  };
  std::vector<Cell> titles;
  titles.reserve(columns_.size());
  for (const Column& column : columns_) titles.push_back({printable(column.title), Style::bold});
  draw_row(titles);
  for (const auto& row : rows_) draw_row(row);
  return out;
}

}  // namespace ckptdb::output
