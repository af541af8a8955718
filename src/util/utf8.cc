#include "util/utf8.h"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <optional>

namespace ckptdb {
namespace {

// The byte that the escape at the start of `text` stands for, if it is one that escape_bytes writes.
std::optional<char> escaped_byte(std::string_view text) {
  if (text.size() < 4 || !text.starts_with("\\x")) return std::nullopt;
  if (text.substr(2, 2).find_first_not_of("0123456789abcdef") != std::string_view::npos) return std::nullopt;
  unsigned byte = 0;
  std::from_chars(text.data() + 2, text.data() + 4, byte, 16);
  return byte >= 0x80 || byte == '\\' ? std::optional(static_cast<char>(byte)) : std::nullopt;
}

bool starts_with_control(std::string_view text) {
  const auto byte = [&](std::size_t i) { return i < text.size() ? static_cast<unsigned char>(text[i]) : 0U; };
  const bool is_c1 = byte(0) == 0xc2 && byte(1) < 0xa0;
  const bool reorders_text = byte(0) == 0xe2 && ((byte(1) == 0x80 && byte(2) >= 0xa8 && byte(2) <= 0xae) ||
                                                 (byte(1) == 0x81 && byte(2) >= 0xa6 && byte(2) <= 0xa9));
  return byte(0) < 0x20 || byte(0) == 0x7f || is_c1 || reorders_text;
}

template <typename Predicate>
std::string escape_where(std::string_view bytes, Predicate needs_escape) {
  std::string text;
  std::size_t plain_from = 0;
  for (std::size_t at = 0; at < bytes.size();) {
    const std::string_view rest = bytes.substr(at);
    const std::size_t length = static_cast<unsigned char>(rest[0]) < 0x80 ? 1 : utf8_character_length(rest);
    if (length > 0 && !needs_escape(rest)) {
      at += length;
      continue;
    }
    text += bytes.substr(plain_from, at - plain_from);
    text += rest[0] == '\n' ? "\\n" : fmt::format("\\x{:02x}", static_cast<unsigned char>(rest[0]));
    plain_from = ++at;
  }
  return text += bytes.substr(plain_from);
}

}  // namespace

std::size_t utf8_character_length(std::string_view text) {
  if (text.empty()) return 0;
  const auto lead = static_cast<unsigned char>(text[0]);
  if (lead < 0x80) return 1;
  if (lead < 0xc2 || lead > 0xf4) return 0;
  const std::size_t length = 2 + static_cast<std::size_t>(lead >= 0xe0) + static_cast<std::size_t>(lead >= 0xf0);
  if (text.size() < length) return 0;
  unsigned code = lead & (0x7fU >> length);
  for (std::size_t i = 1; i < length; ++i) {
    const auto byte = static_cast<unsigned char>(text[i]);
    if ((byte & 0xc0U) != 0x80) return 0;
    code = (code << 6U) | (byte & 0x3fU);
  }
  const bool overlong = (length == 3 && code < 0x800) || (length == 4 && code < 0x10000);
  return overlong || code > 0x10ffff || (code >= 0xd800 && code <= 0xdfff) ? 0 : length;
}

std::string escape_bytes(std::string_view bytes) {
  unsigned char suspects = 0;
  for (const char c : bytes) suspects |= static_cast<unsigned char>(c == '\\' ? 0x80 : c);
  if (suspects < 0x80) return std::string(bytes);
  return escape_where(bytes, [](std::string_view rest) { return rest[0] == '\\' && escaped_byte(rest); });
}

std::string unescape_bytes(std::string_view text) {
  std::string bytes;
  for (std::size_t slash = 0; (slash = text.find('\\')) != std::string_view::npos;) {
    const std::optional<char> byte = escaped_byte(text.substr(slash));
    (bytes += text.substr(0, slash)) += byte.value_or('\\');
    text.remove_prefix(slash + (byte ? 4 : 1));
  }
  return std::move(bytes += text);
}

std::string valid_utf8(std::string_view bytes) {
  return escape_where(bytes, [](std::string_view) { return false; });
}

std::string printable(std::string_view bytes) { return escape_where(bytes, starts_with_control); }

std::string printable_json(std::string_view json) {
  std::string text;
  while (!json.empty()) {
    const std::string_view character = json.substr(0, std::max<std::size_t>(utf8_character_length(json), 1));
    json.remove_prefix(character.size());
    if (!starts_with_control(character)) {
      text += character;
      continue;
    }
    unsigned code = static_cast<unsigned char>(character[0]) & (0xffU >> character.size());
    for (const unsigned char next : character.substr(1)) code = (code << 6U) | (next & 0x3fU);
    text += fmt::format("\\u{:04x}", code);
  }
  return text;
}

}  // namespace ckptdb
