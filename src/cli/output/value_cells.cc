#include "cli/output/value_cells.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <ctime>

#include "util/human.h"
#include "util/text.h"

namespace ckptdb::cli {
namespace {

Cell amount_cell(const analysis::AtLeast& amount, std::string (*format_amount)(std::int64_t)) {
  if (amount.is_exact) return {format_amount(amount.value)};
  return amount.value == 0 ? Cell{"?", Style::dim} : Cell{"≥ " + format_amount(amount.value)};
}

}  // namespace

Cell count_cell(const analysis::AtLeast& count) { return amount_cell(count, human_count); }
Cell bytes_cell(const analysis::AtLeast& bytes) { return amount_cell(bytes, human_bytes); }

Cell status_cell(std::string_view status) {
  if (status == "complete") return {std::string(status), Style::green};
  return {std::string(status), is_one_of(status, {"damaged", "unreadable"}) ? Style::red : Style::yellow};
}

Cell metric_cell(double value) {
  if (std::isnan(value)) return {"NaN", Style::red};
  if (std::isinf(value)) return {value > 0 ? "inf" : "-inf", Style::red};
  const bool is_large = std::abs(value) >= 1e4 && std::abs(value) < 1e12;
  return {is_large ? fmt::format("{:.0f}", value) : fmt::format("{:.5g}", value)};
}

Cell time_cell(Amount unix_seconds) {
  const std::time_t time = unix_seconds.value_or(0);
  std::tm local{};
  std::array<char, 32> text{};
  if (!unix_seconds || ::localtime_r(&time, &local) == nullptr) return {"?", Style::dim};
  return {{text.data(), std::strftime(text.data(), text.size(), "%Y-%m-%d %H:%M", &local)}};
}

std::string share_bar(double share, std::size_t width) {
  constexpr std::array kEighths = {"", "▏", "▎", "▍", "▌", "▋", "▊", "▉"};
  const std::int64_t eighths = std::llround(std::clamp(share, 0.0, 1.0) * static_cast<double>(8 * width));
  std::string bar;
  for (std::int64_t full = 0; full < eighths / 8; ++full) bar += "█";
  return bar + kEighths[eighths % 8];
}

void print_view_rows(const analysis::ViewRows& rows, RowFormat format) {
  RowPrinter printer(format, rows.columns);
  for (const std::vector<db::Value>& row : rows.rows) printer.add(row);
  printer.finish();
}

}  // namespace ckptdb::cli
