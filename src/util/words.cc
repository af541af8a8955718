#include "util/words.h"

#include <algorithm>
#include <cctype>

#include "util/text.h"

namespace ckptdb {
namespace {

bool has_whole_word(std::string_view text, std::string_view word) {
  if (word.empty()) return false;
  for (std::size_t at = text.find(word); at != std::string_view::npos; at = text.find(word, at + 1)) {
    const std::size_t end = at + word.size();
    if ((at == 0 || text[at - 1] == ' ') && (end == text.size() || text[end] == ' ')) return !contains(word, " ");
  }
  return false;
}

}  // namespace

std::vector<std::string> words_of(std::string_view name) {
  std::vector<std::string> words(1);
  bool after_lowercase = false;
  for (const unsigned char c : name) {
    const bool is_letter = std::isalpha(c) != 0;
    if ((!is_letter || (after_lowercase && std::isupper(c) != 0)) && !words.back().empty()) words.emplace_back();
    if (is_letter) words.back() += static_cast<char>(std::tolower(c));
    after_lowercase = std::islower(c) != 0;
  }
  if (words.back().empty()) words.pop_back();
  return words;
}

bool has_word(const std::vector<std::string>& words, std::initializer_list<std::string_view> choices) {
  return std::ranges::any_of(words, [&](const std::string& word) { return is_one_of(word, choices); });
}

std::optional<std::string_view> match_pattern(std::string_view pattern, std::string_view name) {
  std::size_t at = 0;
  std::size_t taken = 0;
  std::size_t part_start = 0;
  std::size_t part_end = name.size();
  // After a mismatch, the last `*` takes one more character.
  std::size_t after_star = std::string_view::npos;
  std::size_t taken_by_star = 0;
  while (at < pattern.size() || taken < name.size()) {
    const char wanted = at < pattern.size() ? pattern[at++] : ' ';
    if (wanted == '(' || wanted == ')') {
      (wanted == '(' ? part_start : part_end) = taken;
    } else if (wanted == '*') {
      after_star = at;
      taken_by_star = taken;
    } else if (wanted == '#' && taken < name.size() && is_digit(name[taken])) {
      taken += leading_digits(name.substr(taken)).size();
    } else if (wanted != ' ' && wanted != '#' && taken < name.size() &&
               (wanted == '%' ? is_digit(name[taken]) : name[taken] == wanted)) {
      ++taken;
    } else if (after_star != std::string_view::npos && taken_by_star < name.size()) {
      at = after_star;
      taken = ++taken_by_star;
    } else {
      return std::nullopt;
    }
  }
  return name.substr(part_start, part_end - part_start);
}

std::optional<std::string_view> Names::search(std::string_view name) const {
  if (!has_patterns_) return has_whole_word(text_, name) ? std::optional(name) : std::nullopt;
  std::optional<std::string_view> found;
  any([&](std::string_view pattern) {
    if (pattern.front() == '!') return match_pattern(pattern.substr(1), name).has_value();
    // Comparing the first and last characters rules out most patterns cheaply.
    const auto differs = [](char wanted, char c) {
      return wanted != c && wanted != '*' && wanted != '#' && wanted != '%' && wanted != '(' && wanted != ')';
    };
    if (differs(pattern.front(), name.front()) || differs(pattern.back(), name.back())) return false;
    return (found = match_pattern(pattern, name)).has_value();
  });
  return found;
}

std::vector<std::string_view> Names::list() const { return split(text_, ' '); }

bool Names::has_any(std::span<const std::string> words) const {
  return std::ranges::any_of(words, [&](const std::string& word) { return has(word); });
}

}  // namespace ckptdb
