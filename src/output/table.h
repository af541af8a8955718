#pragma once

#include <string>
#include <vector>

#include "output/terminal.h"

namespace ckptdb::output {

enum class Align : std::uint8_t { left, right };

struct Column {
  std::string title;
  Align align = Align::left;
};

struct Cell {
  std::string text;  // Any bytes: control characters are escaped when it is drawn.
  Style style = Style::plain;
};

// Aligned columns for people. On a terminal, the widest left-aligned ones are cut until it fits.
class Table {
 public:
  explicit Table(std::vector<Column> columns) : columns_(std::move(columns)) {}

  void add(std::vector<Cell> row);
  void align(std::size_t column, Align align) { columns_[column].align = align; }

  [[nodiscard]] std::size_t row_count() const { return rows_.size(); }
  [[nodiscard]] std::string draw(const Terminal& terminal) const;

 private:
  [[nodiscard]] std::vector<std::size_t> widths_for(const Terminal& terminal) const;

  std::vector<Column> columns_;
  std::vector<std::vector<Cell>> rows_;
};

}  // namespace ckptdb::output
