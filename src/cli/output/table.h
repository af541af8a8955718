#pragma once

#include <string>
#include <vector>

#include "cli/output/terminal.h"

namespace ckptdb::output {

enum class Align : std::uint8_t { left, right };

// What may become of a column on a narrow terminal. Only left-aligned text is ever cut.
enum class Squeeze : std::uint8_t { cut, keep, drop };

struct Column {
  std::string title;
  Align align = Align::left;
  Squeeze squeeze = Squeeze::cut;
};

struct Cell {
  std::string text;  // Any bytes: control characters are escaped when it is drawn.
  Style style = Style::plain;
};

// Aligned columns for people, under their titles if any has one. To fit a terminal, those that may be dropped go, last
// first, and the widest of those that may be cut are cut.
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
  using Widths = std::vector<std::optional<std::size_t>>;  // None for a column that is dropped.

  [[nodiscard]] bool can_cut(std::size_t column) const;
  [[nodiscard]] Widths widths_for(const Terminal& terminal) const;

  std::vector<Column> columns_;
  std::vector<std::vector<Cell>> rows_;
};

}  // namespace ckptdb::output
