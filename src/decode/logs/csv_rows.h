#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

namespace ckptdb::logs {

using Cells = std::vector<std::string>;

// Splits CSV into rows of trimmed cells, as it streams past. Blank lines give none, and a stray quote stays as text.
// No CSV library is in both Debian and conda-forge, and ckptdb builds from either.
class RowSplitter {
 public:
  RowSplitter(char separator, std::function<void(const Cells&)> on_row);

  // Returns false once a row is over the limit, as it is after a quote that is never closed.
  bool add(std::string_view text);

  // Gives the last row, if no line break ends it.
  void finish();

 private:
  enum class State : std::uint8_t { before_cell, plain, quoted, after_quote };

  void take(char c);
  void end_cell();

  char separator_;
  std::function<void(const Cells&)> on_row_;
  State state_ = State::before_cell;
  std::string cell_;
  std::size_t quote_at_ = 0;  // Where the quote is that may close the cell.
  Cells cells_;
  std::size_t row_bytes_ = 0;
};

}  // namespace ckptdb::logs
