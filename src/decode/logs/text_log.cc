#include "decode/logs/text_log.h"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <utility>

#include "util/lfs.h"
#include "util/text.h"

namespace ckptdb::logs {

std::optional<std::int64_t> as_step(double number) {
  constexpr double kLargestExact = 0x1p53;
  if (std::abs(number) > kLargestExact || number != std::floor(number)) return std::nullopt;
  return static_cast<std::int64_t>(number);
}

std::optional<double> parse_real(std::string_view text) {
  constexpr std::string_view kTensor = "tensor(";
  if (text.starts_with(kTensor) && text.ends_with(')')) {
    text = text.substr(kTensor.size(), text.find_first_of(",)") - kTensor.size());
  }
  if (text.starts_with('+')) text.remove_prefix(1);
  double number = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  return error == std::errc{} && end == text.data() + text.size() ? std::optional(number) : std::nullopt;
}

Result<std::int64_t> start_of_text(Window& window) {
  const std::string_view head = CKPTDB_TRY(window.at(0, kLogHeadBytes));
  if (is_lfs_pointer(head)) return fail_as_lfs_pointer();
  if (head.starts_with("\xff\xfe") || head.starts_with("\xfe\xff")) {
    return fail(Cause::unsupported, "The file is in UTF-16, and is left out. Save it as UTF-8");
  }
  return head.starts_with("\xef\xbb\xbf") ? 3 : 0;
}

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
