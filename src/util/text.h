#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace ckptdb {

inline bool is_digit(char c) { return c >= '0' && c <= '9'; }
inline bool contains(std::string_view text, std::string_view part) { return text.find(part) != std::string_view::npos; }

// True for one or more digits and nothing else.
bool all_digits(std::string_view text);

// Accepts only digits, with no sign. Returns nothing if the number overflows.
std::optional<std::int64_t> parse_digits(std::string_view text);

std::string lowercase(std::string_view text);
std::vector<std::string_view> split(std::string_view text, char separator);

inline bool is_one_of(std::string_view text, std::initializer_list<std::string_view> choices) {
  return std::find(choices.begin(), choices.end(), text) != choices.end();
}

template <typename Strings>
std::string joined(const Strings& parts, std::string_view separator) {
  std::string text;
  bool first = true;
  for (const auto& part : parts) {
    if (!first) text += separator;
    text += part;
    first = false;
  }
  return text;
}

// A shell glob in which `*` also matches `/`.
bool glob_matches(const std::string& glob, const std::string& text);

// Appends `text`, which is UTF-8, as a JSON string with its quotes.
void append_json_string(std::string& out, std::string_view text);

// Appends `[1,2]`.
void append_json_list(std::string& out, std::span<const std::int64_t> numbers);

// The shortest text that reads back as the finite `number`, and never looks like an integer.
std::string format_real(double number);

// Appends bytes that sort as people expect `text` to: `block_2` before `block_10`. They never include 0 or 1.
void append_natural_key(std::string& out, std::string_view text);
bool natural_less(std::string_view a, std::string_view b);

}  // namespace ckptdb
