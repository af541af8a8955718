#include "decode/json/repair.h"

#include <fmt/format.h>

#include <charconv>
#include <cmath>
#include <cstdint>
#include <cstdlib>

#include "util/limits.h"
#include "util/text.h"
#include "util/utf8.h"

namespace ckptdb::json {
namespace {

constexpr std::string_view kReplacement = "\\ufffd";

// Text outside ASCII can only be inside strings, where an escape serves as well.
std::string from_utf16(std::string_view bytes) {
  const std::size_t high = bytes[0] == '\xfe' ? 0 : 1;
  std::string text;
  for (std::size_t i = 2; i + 1 < bytes.size(); i += 2) {
    const unsigned unit =
        static_cast<unsigned char>(bytes[i + high]) * 256U + static_cast<unsigned char>(bytes[i + 1 - high]);
    text += unit < 0x80 ? std::string(1, static_cast<char>(unit)) : fmt::format("\\u{:04x}", unit);
  }
  return text;
}

// The length of the string, array or object that `text` starts with; all of `text` if it never ends.
std::size_t extent_of(std::string_view text) {
  std::size_t depth = 0;
  bool in_string = false;
  for (std::size_t i = 0; i < text.size(); ++i) {
    const char c = text[i];
    if (in_string && c == '\\') ++i;
    if (c == '"') in_string = !in_string;
    if (in_string) continue;
    if (c == '{' || c == '[') ++depth;
    if (c == '}' || c == ']') --depth;
    if (depth == 0) return i + 1;
  }
  return text.size();
}

// 0xd800 for the first half of a surrogate pair, 0xdc00 for the second, and something else for anything else.
unsigned surrogate_half(std::string_view text) {
  unsigned unit = 0;
  if (text.size() < 6 || !text.starts_with("\\u")) return 0;
  return std::from_chars(text.data() + 2, text.data() + 6, unit, 16).ptr == text.data() + 6 ? unit & 0xfc00U : 0;
}

void append_repaired_string(std::string& out, std::string_view text) {
  while (!text.empty()) {
    const unsigned half = surrogate_half(text);
    const bool is_pair = half == 0xd800 && surrogate_half(text.substr(6)) == 0xdc00;
    const bool is_lone = !is_pair && (half == 0xd800 || half == 0xdc00);
    std::size_t length = text[0] == '\\' ? 2 : utf8_character_length(text);
    if (is_pair || is_lone) length = is_pair ? 12 : 6;
    out += is_lone || length == 0 ? kReplacement : text.substr(0, length);
    text.remove_prefix(std::min(std::max<std::size_t>(length, 1), text.size()));
  }
}

std::optional<std::string_view> unusual_spelling(std::string_view word) {
  if (is_one_of(word, {"NaN", "Infinity", "-Infinity"})) return word;
  const bool negative = word.starts_with('-');
  const std::string_view magnitude = word.substr(negative ? 1 : 0);
  if (magnitude.empty() || !is_digit(magnitude[0])) return std::nullopt;
  if (all_digits(magnitude)) return parse_digits(magnitude) ? std::nullopt : std::optional(word);
  if (!std::isinf(std::strtod(std::string(word).c_str(), nullptr))) return std::nullopt;
  return negative ? "-Infinity" : "Infinity";
}

void append_repaired_word(std::string& out, std::string_view word) {
  const std::optional<std::string_view> number = unusual_spelling(word);
  out += number ? fmt::format("\"{}{}\"", kNumberTag, *number) : std::string(word);
}

// The length of the comment that `text` starts with, or 0.
std::size_t extent_of_comment(std::string_view text) {
  if (text.starts_with("//")) return std::min(text.find('\n'), text.size());
  return text.starts_with("/*") ? std::min(text.find("*/", 2), text.size() - 2) + 2 : 0;
}

}  // namespace

Repaired repair(std::string_view text) {
  std::string converted;
  if (text.starts_with("\xff\xfe") || text.starts_with("\xfe\xff")) text = converted = from_utf16(text);
  if (text.starts_with("\xef\xbb\xbf")) text.remove_prefix(3);

  Repaired repaired;
  repaired.text.reserve(text.size());
  std::size_t depth = 0;
  while (!text.empty()) {
    const bool opens = text[0] == '{' || text[0] == '[';
    std::size_t length = std::min(text.find_first_of("{}[]\",:/ \t\r\n"), text.size());
    if (const std::size_t blank = extent_of_comment(text); blank > 0) {
      length = blank;
      repaired.text += ' ';
    } else if (length > 0) {
      append_repaired_word(repaired.text, text.substr(0, length));
    } else if (text[0] == '"') {
      length = extent_of(text);
      append_repaired_string(repaired.text, text.substr(0, length));
    } else if (opens && depth == limits::kNestingDepth) {
      length = extent_of(text);
      repaired.text += "null";
      repaired.was_cut = true;
    } else {
      length = 1;
      repaired.text += text[0];
      if (opens) ++depth;
      if ((text[0] == '}' || text[0] == ']') && depth > 0) --depth;
    }
    text.remove_prefix(length);
  }
  return repaired;
}

std::optional<std::string_view> find_object(std::string_view text) {
  for (std::size_t at = text.find('{'); at != std::string_view::npos; at = text.find('{', at + 1)) {
    const std::size_t next = text.find_first_not_of(" \t\r\n", at + 1);
    if (next != std::string_view::npos && text[next] == '"') return text.substr(at, extent_of(text.substr(at)));
  }
  return std::nullopt;
}

}  // namespace ckptdb::json
