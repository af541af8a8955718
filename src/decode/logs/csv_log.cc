#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <optional>
#include <string>
#include <vector>

#include "decode/json/secrets.h"
#include "decode/logs/log.h"
#include "decode/logs/rows.h"
#include "decode/logs/state.h"
#include "decode/logs/text_log.h"
#include "util/text.h"

namespace ckptdb::logs {
namespace {

// A message is stored in the index, so it must not quote a secret.
std::string quotable(std::string_view cell, std::string_view column = "") {
  return json::redact_within(cell, json::hint_of("", column)).substr(0, 40);
}

constexpr std::size_t kMostRowsAboveHeader = 50;

// A header names a step and something else, and has no number.
bool is_header(const Cells& row) {
  const auto is_step = [](const std::string& cell) { return role_of(cell).step_rank > 0; };
  const auto is_number = [](const std::string& cell) { return parse_real(cell).has_value(); };
  const auto names = std::ranges::count_if(row, [](const std::string& cell) { return !cell.empty(); });
  return names >= 2 && std::ranges::none_of(row, is_number) && std::ranges::any_of(row, is_step);
}

// The separator with which the start of the file has a header.
std::optional<char> separator_of(std::string_view head) {
  for (const char separator : {',', ';', '\t', '|'}) {
    std::size_t rows = 0;
    bool has_header = false;
    RowSplitter splitter(separator,
                         [&](const Cells& row) { has_header |= rows++ <= kMostRowsAboveHeader && is_header(row); });
    splitter.add(head);
    splitter.finish();
    if (has_header) return separator;
  }
  return std::nullopt;
}

// `1,234` may be a thousand or a fraction, and so may `1.000` as a step.
bool may_group_thousands(std::string_view cell, char mark) {
  if (cell.starts_with('-')) cell.remove_prefix(1);
  const std::size_t at = cell.find(mark);
  return at >= 1 && at <= 3 && cell.size() == at + 4 && cell[0] != '0';
}

// East Asian keyboards type the digits U+FF10 to U+FF19.
bool has_wide_digit(std::string_view cell) {
  for (std::size_t at = 0; (at = cell.find("\xef\xbc", at)) != std::string_view::npos && at + 2 < cell.size();
       at += 2) {
    if (cell[at + 2] >= '\x90' && cell[at + 2] <= '\x99') return true;
  }
  return false;
}

// How a number is written, apart from its value.
struct Spelling {
  std::size_t decimals = 0;
  bool has_point = false;
  bool has_exponent = false;

  template <typename Archive>
  void serialize(Archive& archive) {
    archive(decimals, has_point, has_exponent);
  }

  static Spelling of(std::string_view number) {
    const std::size_t point = number.find_first_of(".,");
    const bool has_point = point != std::string_view::npos;
    return {has_point ? leading_digits(number.substr(point + 1)).size() : 0, has_point,
            number.find_first_of("eE") != std::string_view::npos};
  }
};

class CsvLog {
 public:
  CsvLog(char separator, Sink& sink) : separator_(separator), rows_(sink) {}

  void add(const Cells& row, bool may_be_cut) {
    ++row_number_;
    const std::string_view cell = step_column_ < row.size() ? std::string_view(row[step_column_]) : "";
    const std::optional<double> number = columns_.empty() ? std::nullopt : number_in(cell);
    if (!number) {
      // A job that starts again may write its header again, with other columns.
      if (is_header(row)) return take_header(row);
      if (columns_.empty() || cell.empty() || (!is_digit(cell.back()) && !has_wide_digit(cell))) return;
    }
    if (may_be_cut && (row.size() < columns_.size() || is_cut(row.back(), columns_.back()))) return;
    if (!number || may_group_thousands(cell, '.') || !as_step(*number))
      return note_fault(fmt::format("has the step '{}', which is not a plain whole number", quotable(cell)));
    for (std::size_t i = columns_.size(); i < row.size(); ++i) {
      if (!row[i].empty()) return note_fault("has more cells than the header");
    }
    cells_.clear();
    for (std::size_t i = 0; i < std::min(row.size(), columns_.size()); ++i) {
      if (!row[i].empty() && !columns_[i].name.empty()) add_cell(columns_[i], row[i]);
    }
    if (!cells_.empty() && cells_.back().name == columns_.back().name && cells_.back().number)
      columns_.back().note_spelling(cells_.back());
    rows_.add(cells_);
  }

  template <typename Archive>
  void serialize(Archive& archive) {
    archive(first_fault, rows_, columns_, step_column_, row_number_);
  }

  std::optional<Error> first_fault;

 private:
  struct Column {
    std::string name;
    Role role;
    bool has_numbers = false;
    std::optional<Error> first_text{};   // It is a fault only if the column turns out to have numbers too.
    std::optional<Spelling> shortest{};  // What all its finite numbers have. Only the last column keeps these.
    std::size_t most_decimals = 0;
    double last_number = 0;

    template <typename Archive>
    void serialize(Archive& archive) {
      archive(name, role, has_numbers, first_text, shortest, most_decimals, last_number);
    }

    void note_spelling(const Cell& cell) {
      if (!std::isfinite(*cell.number)) return;
      const Spelling own = Spelling::of(cell.text);
      const Spelling all = shortest.value_or(own);
      shortest = {std::min(all.decimals, own.decimals), all.has_point && own.has_point, own.has_exponent};
      most_decimals = std::max(most_decimals, own.decimals);
      last_number = *cell.number;
    }
  };

  void take_header(const Cells& row) {
    columns_.clear();
    cells_.clear();
    for (const std::string& name : row) {
      columns_.push_back({name, role_of(name)});
      cells_.push_back({name, columns_.back().role, std::nullopt});
    }
    const Cell* step = rows_.step_cell(cells_);
    step_column_ = step != nullptr ? step - cells_.data() : row.size();
  }

  // Whether the last cell of a file with no final line break is shorter than those above it allow. A writer that drops
  // trailing zeros, as Python does, seldom drops more than one.
  [[nodiscard]] bool is_cut(std::string_view cell, const Column& column) const {
    if (!column.shortest || cell.empty()) return false;
    const std::optional<double> number = number_in(cell);
    if (!number) return !is_one_of(lowercase(cell), {"none", "null", "na", "n/a", "#n/a"});
    if (!std::isfinite(*number)) return false;
    const Spelling own = Spelling::of(cell);
    const Spelling& all = *column.shortest;
    if (own.has_exponent) return false;
    if (all.has_exponent) return std::abs(*number) > 100 * std::abs(column.last_number);
    if (!all.has_point) return column.role.step_rank > 0 && *number < column.last_number;
    const bool is_fixed = all.decimals == column.most_decimals && all.decimals > 2 && all.decimals <= 8;
    return own.decimals == 0 || own.decimals + (is_fixed ? 0 : all.decimals > 8 ? 3 : 1) < all.decimals;
  }

  // Spreadsheets that separate with semicolons do so because their decimal mark is the comma.
  [[nodiscard]] std::optional<double> number_in(std::string_view cell) const {
    if (const std::optional<double> number = parse_real(cell)) return number;
    const std::size_t comma = cell.find(',');
    if (comma == std::string_view::npos) return std::nullopt;
    if (separator_ != ';' && may_group_thousands(cell, ',')) return std::nullopt;
    return parse_real(std::string(cell).replace(comma, 1, "."));
  }

  [[nodiscard]] Error row_fault(std::string_view what) const {
    return {Cause::corrupt, fmt::format("Row {} {}, so it is left out", row_number_, what)};
  }

  void note_fault(std::string_view what) {
    if (!first_fault) first_fault = row_fault(what);
  }

  // A column of text, such as a host's name, is no curve and no fault.
  void add_cell(Column& column, const std::string& cell) {
    cells_.push_back({column.name, column.role, number_in(cell), cell});
    if (cells_.back().number) {
      column.has_numbers = true;
    } else if (!column.first_text && !is_one_of(lowercase(cell), {"none", "null", "na", "n/a", "#n/a", "-"})) {
      column.has_numbers |= has_wide_digit(cell) || (cell.find_first_not_of("0123456789-.,% ") == std::string::npos &&
                                                     cell.find_first_of(",%") != std::string::npos);
      column.first_text = row_fault(fmt::format("has '{}' under '{}', which is not a plain number such as 1234.5",
                                                quotable(cell, column.name), quotable(column.name)));
    }
    if (column.has_numbers && !first_fault) first_fault = column.first_text;
  }

  char separator_;
  Rows rows_;
  std::vector<Cell> cells_;
  std::vector<Column> columns_;
  std::size_t step_column_ = 0;
  std::int64_t row_number_ = 0;
};

}  // namespace

Result<Found> read_csv(const Input& input, Sink& sink) {
  Window window(input);
  std::int64_t at = CKPTDB_TRY(start_of_text(window));
  const std::optional<char> separator =
      separator_of(CKPTDB_TRY(window.at(at, kLogHeadBytes - at)).substr(0, kLogHeadBytes));
  if (!separator) return Found::no_log;

  CsvLog log(*separator, sink);
  bool is_at_end = false;
  RowSplitter splitter(*separator, [&](const Cells& row) { log.add(row, is_at_end); });
  resume(sink, at, log, splitter);
  while (at < input.size) {
    const std::string_view text = CKPTDB_TRY(window.at(at, 1)).substr(0, kLogHeadBytes);
    if (!splitter.add(text)) {
      return fail(Cause::limit, "A row is over the limit of 1 MiB, so the rest is left out. Is a quote not closed?");
    }
    at += std::ssize(text);
  }
  pause(sink, at, log, splitter);
  is_at_end = true;
  splitter.finish();
  if (log.first_fault) return fail(*log.first_fault);
  return Found::log;
}

}  // namespace ckptdb::logs
