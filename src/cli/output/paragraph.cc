#include "cli/output/paragraph.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "util/location.h"
#include "util/text.h"
#include "util/utf8.h"

namespace ckptdb::cli {

ShortPaths::ShortPaths(const analysis::Scope& scope) {
  if (scope.roots.size() == 1) base_ = scope.roots.front().location;
  if (scope.location && !is_within(base_, *scope.location)) base_ = *scope.location;
  if (scope.is_checkpoint) base_ = parent_of(base_);
}

std::string ShortPaths::operator()(std::string_view location) const {
  const bool is_below = !base_.empty() && location != base_ && is_within(location, base_);
  return std::string(is_below ? relative_to(location, base_) : location);
}

std::string paragraph(std::string_view text, std::size_t indent, const output::Terminal& terminal,
                      output::Style style) {
  const std::string safe = printable(text);
  std::vector<std::string> lines;
  for (const std::string_view word : split(safe, ' ')) {
    const bool fits = !lines.empty() && (!terminal.width || indent + output::display_width(lines.back()) + 1 +
                                                                    output::display_width(word) <=
                                                                *terminal.width);
    fits ? void(lines.back().append(" ").append(word)) : void(lines.emplace_back(word));
  }
  std::string out;
  for (const std::string& line : lines) out.append(indent, ' ').append(terminal.styled(line, style)) += '\n';
  return out;
}

std::string share_bar(double share, std::size_t width) {
  constexpr std::array kEighths = {"", "▏", "▎", "▍", "▌", "▋", "▊", "▉"};
  const std::int64_t eighths = std::llround(std::clamp(share, 0.0, 1.0) * static_cast<double>(8 * width));
  std::string bar;
  for (std::int64_t full = 0; full < eighths / 8; ++full) bar += "█";
  return bar + kEighths[eighths % 8];
}

}  // namespace ckptdb::cli
