#include "decode/logs/csv_rows.h"

#include <utility>

#include "decode/logs/text_log.h"
#include "util/trim.h"

namespace ckptdb::logs {

RowSplitter::RowSplitter(char separator, std::function<void(const Cells&)> on_row)
    : separator_(separator), on_row_(std::move(on_row)) {}

bool RowSplitter::add(std::string_view text) {
  constexpr std::size_t kMostColumns = 100'000;
  for (const char c : text) take(c);
  return cell_.size() + row_bytes_ <= kLongestLine && cells_.size() <= kMostColumns;
}

void RowSplitter::finish() {
  if (state_ == State::before_cell && cells_.empty()) return;
  end_cell();
  on_row_(cells_);
  cells_.clear();
  row_bytes_ = 0;
}

void RowSplitter::take(char c) {
  if (state_ != State::quoted && c == separator_) return end_cell();
  if (state_ != State::quoted && (c == '\n' || c == '\r')) return finish();
  const bool is_space = c == ' ' || c == '\t';
  if (state_ == State::before_cell) {
    if (is_space) return;
    state_ = c == '"' ? State::quoted : State::plain;
    if (c == '"') return;
  } else if (state_ == State::after_quote && c == '"' && quote_at_ + 1 == cell_.size()) {
    state_ = State::quoted;  // Two quotes stand for one.
    return;
  } else if (state_ != State::plain && c == '"') {
    state_ = State::after_quote;
    quote_at_ = cell_.size();
  } else if (state_ == State::after_quote && !is_space) {
    state_ = State::quoted;
  }
  cell_ += c;
}

void RowSplitter::end_cell() {
  if (state_ == State::after_quote) cell_.resize(quote_at_);
  cells_.emplace_back(trimmed(cell_));
  row_bytes_ += cell_.size();
  cell_.clear();
  state_ = State::before_cell;
}

}  // namespace ckptdb::logs
