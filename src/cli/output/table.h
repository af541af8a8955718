#pragma once

#include <string>
#include <vector>

#include "cli/output/terminal.h"

namespace ckptdb::cli {

enum class Align : std::uint8_t { left, right };

// What to do with a column when the terminal is too narrow. Only left-aligned text is ever cut.
enum class IfNarrow : std::uint8_t { cut, keep, drop };

struct Column {
  std::string title;
  Align align = Align::left;
  IfNarrow if_narrow = IfNarrow::cut;
};

struct Cell {
  std::string text;  // Any bytes: control characters are escaped when it is drawn.
  Style style = Style::plain;
};

// Draws aligned columns, with a header if any column has a title. To fit a terminal it first drops columns, starting
// from the right, and then cuts the widest ones.
class Table {
 public:
  explicit Table(std::vector<Column> columns) : columns_(std::move(columns)) {}

  void add(std::vector<Cell> row);
  void align(std::size_t column, Align align) { columns_[column].align = align; }

  // Call it after the last row.
  void remove_empty_columns();

  [[nodiscard]] std::size_t row_count() const { return rows_.size(); }
  [[nodiscard]] std::vector<std::string> dropped_titles(const Terminal& terminal) const;
  [[nodiscard]] std::string draw(const Terminal& terminal) const;

 private:
  using Widths = std::vector<std::optional<std::size_t>>;  // A dropped column has no width.

  [[nodiscard]] bool can_cut(std::size_t column) const;
  [[nodiscard]] Widths widths_for(const Terminal& terminal) const;

  std::vector<Column> columns_;
  std::vector<std::vector<Cell>> rows_;
};

}  // namespace ckptdb::cli
