#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "decode/logs/log.h"
#include "model/experiment.h"
#include "util/limits.h"

// What the readers of text logs share: parsing numbers and splitting CSV.
namespace ckptdb::logs {

constexpr std::int64_t kLongestLine = 1 * limits::kMiB;

// A file counts as a log only if a step is named within this many bytes of its start.
constexpr std::int64_t kLogHeadBytes = 64 * limits::kKiB;

// None unless the number is a whole one, as MaxText's `20.0` is.
std::optional<std::int64_t> as_step(double number);

// Also takes a sign, `nan` and `inf` in any letter case, and `tensor(0.5)` as PyTorch prints it.
std::optional<double> parse_real(std::string_view text);

// The offset at which the text starts, after any byte order mark. Fails if it is not text that we read.
Result<std::int64_t> start_of_text(Window& window);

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

  template <typename Archive>
  void serialize(Archive& archive) {
    archive(state_, cell_, quote_at_, cells_, row_bytes_);
  }

 private:
  enum class State : std::uint8_t { before_cell, plain, quoted, after_quote };

  void take(char c);
  void end_cell();

  char separator_;
  std::function<void(const Cells&)> on_row_;
  State state_ = State::before_cell;
  std::string cell_;
  std::size_t quote_at_ = 0;  // The position in cell_ of a quote that may close the cell.
  Cells cells_;
  std::size_t row_bytes_ = 0;
};

}  // namespace ckptdb::logs
