#include "cli/output/paragraph.h"

#include <unistd.h>

#include <algorithm>

#include "util/text.h"
#include "util/utf8.h"

namespace ckptdb::cli {

std::vector<std::string> wrap_words(std::string_view text, std::size_t indent, std::optional<std::size_t> width) {
  std::vector<std::string> lines;
  for (const std::string_view word : split(text, ' ')) {
    if (lines.empty() || (width && indent + display_width(lines.back()) + 1 + display_width(word) > *width)) {
      lines.emplace_back(word);
    } else {
      lines.back().append(" ").append(word);
    }
  }
  return lines;
}

std::string paragraph(std::string_view text, std::size_t indent, const Terminal& terminal, Style style) {
  std::string out;
  for (const std::string& line : wrap_words(printable(text), indent, terminal.width)) {
    out.append(indent, ' ').append(terminal.styled(line, style)) += '\n';
  }
  return out;
}

void print_paragraph(std::string_view text, Style style, std::size_t indent) {
  const std::string lines = paragraph(text, indent, Terminal::of(STDOUT_FILENO), style);
  print(std::string_view(lines).substr(std::min(indent, lines.size())));
}

}  // namespace ckptdb::cli
