#include "cli/output/value_cells.h"

#include <fmt/core.h>
#include <unistd.h>

#include <array>
#include <cmath>
#include <ctime>
#include <filesystem>

#include "cli/output/paragraph.h"
#include "util/human.h"
#include "util/location.h"
#include "util/text.h"

namespace ckptdb::cli {
namespace {

output::Cell bounded_cell(const analysis::AtLeast& amount, std::string (*spell)(std::int64_t)) {
  if (amount.is_exact) return {spell(amount.value)};
  return amount.value == 0 ? output::Cell{"?", output::Style::dim} : output::Cell{"≥ " + spell(amount.value)};
}

}  // namespace

output::Cell count_cell(const analysis::AtLeast& count) { return bounded_cell(count, human_count); }
output::Cell bytes_cell(const analysis::AtLeast& bytes) { return bounded_cell(bytes, human_bytes); }

output::Cell status_cell(std::string_view status) {
  if (status == "complete") return {std::string(status), output::Style::green};
  return {std::string(status),
          is_one_of(status, {"damaged", "unreadable"}) ? output::Style::red : output::Style::yellow};
}

output::Cell metric_cell(double value) {
  if (std::isnan(value)) return {"NaN", output::Style::red};
  if (std::isinf(value)) return {value > 0 ? "inf" : "-inf", output::Style::red};
  const bool is_large = std::abs(value) >= 1e4 && std::abs(value) < 1e12;
  return {is_large ? fmt::format("{:.0f}", value) : fmt::format("{:.5g}", value)};
}

output::Cell time_cell(Amount unix_seconds) {
  const std::time_t time = unix_seconds.value_or(0);
  std::tm local{};
  std::array<char, 32> text{};
  if (!unix_seconds || ::localtime_r(&time, &local) == nullptr) return {"?", output::Style::dim};
  return {{text.data(), std::strftime(text.data(), text.size(), "%Y-%m-%d %H:%M", &local)}};
}

std::string short_location(std::string_view location) {
  std::error_code ignored;
  static const std::string here = std::filesystem::current_path(ignored).string();
  if (here.size() <= 1 || location == here || !is_within(location, here)) return std::string(location);
  const std::string_view relative = relative_to(location, here);
  return (relative.starts_with('-') ? "./" : "") + std::string(relative);
}

std::string pasteable_name(std::string_view location, const analysis::Scope& scope) {
  std::string nearby = short_location(location);
  if (nearby != location || scope.roots.size() != 1) return nearby;
  const std::string& root = scope.roots[0].location;
  return location.size() > root.size() ? std::string(relative_to(location, root)) : nearby;
}

std::string scope_text(const analysis::Scope& scope) {
  return scope.location.value_or(scope.roots.size() == 1 ? scope.roots[0].location
                                                         : counted(std::ssize(scope.roots), "root"));
}

void print_view_rows(const analysis::ViewRows& rows, output::Format format) {
  output::RowPrinter printer(format, rows.columns);
  for (const std::vector<db::Value>& row : rows.rows) printer.add(row);
  printer.finish();
}

void print_paragraph(std::string_view text, output::Style style, std::size_t indent) {
  const std::string lines = paragraph(text, indent, output::Terminal::of(STDOUT_FILENO), style);
  output::print(std::string_view(lines).substr(std::min(indent, lines.size())));
}

}  // namespace ckptdb::cli
