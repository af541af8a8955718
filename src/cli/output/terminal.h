#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace ckptdb::output {

enum class Style : std::uint8_t { plain, bold, dim, red, yellow, green, cyan };

// What a stream can show.
struct Terminal {
  std::optional<std::size_t> width;  // None if it is not a terminal, and then nothing is cut to fit.
  bool has_colour = false;

  static Terminal of(int descriptor);

  [[nodiscard]] std::string styled(std::string_view text, Style style) const;
};

// The columns that valid UTF-8 takes on a terminal, where some characters take two and some none.
std::size_t display_width(std::string_view text);

// Cuts text to `width` columns by putting `…` in its middle, since both ends of a path tell the most.
std::string fit(std::string_view text, std::size_t width);

// Writes to standard output. Throws Fatal if that fails.
void print(std::string_view text);
void flush();

// Writes a line to standard error.
void note(std::string_view line);

}  // namespace ckptdb::output
