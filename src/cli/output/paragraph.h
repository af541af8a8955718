#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "cli/output/terminal.h"

namespace ckptdb::cli {

// Breaks valid UTF-8 at spaces into lines that fit in `width` columns after `indent`. A word that is too long gets a
// line of its own. With no width, the result is one line.
std::vector<std::string> wrap_words(std::string_view text, std::size_t indent, std::optional<std::size_t> width);

// Escapes control characters, wraps the text to fit the terminal, and indents it. Each line ends in a newline.
std::string paragraph(std::string_view text, std::size_t indent, const Terminal& terminal, Style style = Style::plain);

// Prints a paragraph to standard output. The caller has already printed the first `indent` columns of its first line.
void print_paragraph(std::string_view text, Style style = Style::plain, std::size_t indent = 0);

}  // namespace ckptdb::cli
