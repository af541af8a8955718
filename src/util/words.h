#pragma once

#include <algorithm>
#include <cstdint>
#include <initializer_list>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace ckptdb {

// The runs of letters in a name, in lower case. `apiKey`, `API_KEY` and `--api-key` all give {"api", "key"}.
std::vector<std::string> words_of(std::string_view name);

bool has_word(const std::vector<std::string>& words, std::initializer_list<std::string_view> choices);

// Matches a name against a pattern, in which `*` stands for any text, `#` for a whole run of digits and `%` for one
// digit. Returns what the parentheses capture, or else the whole name: `step_(#)` gives `100` for `step_100`.
std::optional<std::string_view> match_pattern(std::string_view pattern, std::string_view name);

// A space-separated list of words or patterns, as in the tables of words and of frameworks. A pattern that starts with
// `!` is an exception to the patterns after it: `!args.bin *.bin` matches every other `.bin` file.
class Names {
 public:
  constexpr Names() = default;
  constexpr Names(const char* text) : text_(text) {
    std::size_t start = 0;
    for (std::size_t at = 0; at <= text_.size(); ++at) {
      if (at < text_.size() && text_[at] != ' ') continue;
      if (at > start) add_to_filter(text_.substr(start, at - start));
      start = at + 1;
    }
  }

  [[nodiscard]] constexpr bool empty() const { return text_.empty(); }

  // As match_pattern(), for the first pattern that fits.
  [[nodiscard]] std::optional<std::string_view> match(std::string_view name) const {
    return may_have(name) ? search(name) : std::nullopt;
  }

  [[nodiscard]] bool has(std::string_view name) const { return match(name).has_value(); }

  [[nodiscard]] bool has_any(std::span<const std::string> words) const;
  [[nodiscard]] bool has_word_of(std::string_view name) const { return has_any(words_of(name)); }

  [[nodiscard]] std::vector<std::string_view> list() const;

  // Calls `test` with each word or pattern in order, until it returns true.
  template <typename Test>
  bool any(const Test& test) const {
    for (std::size_t start = 0, end = 0; start < text_.size(); start = end + 1) {
      end = std::min(text_.find(' ', start), text_.size());
      if (test(text_.substr(start, end - start))) return true;
    }
    return false;
  }

 private:
  // Every name and every key of a tree is looked up in many lists, so filters reject most without a search. A word sets
  // two bits by its size and its ends. A pattern sets the bits of the characters that it can start and end with.
  static constexpr std::uint64_t bit_of(std::size_t number) { return std::uint64_t{1} << (number % 64); }
  static constexpr std::uint64_t bit_of(char c) { return bit_of(std::size_t{static_cast<unsigned char>(c)}); }
  static constexpr std::uint64_t start_bit_of(std::string_view word) {
    return bit_of(7 * word.size() + static_cast<unsigned char>(word.front()));
  }
  static constexpr std::uint64_t end_bit_of(std::string_view word) {
    return bit_of(5 * std::size_t{static_cast<unsigned char>(word[word.size() / 2])} +
                  static_cast<unsigned char>(word.back()));
  }

  static constexpr std::uint64_t bits_that_fit(char wanted) {
    constexpr std::uint64_t kDigits = std::uint64_t{0x3ff} << static_cast<unsigned>('0');
    return wanted == '*' ? ~std::uint64_t{0} : wanted == '#' || wanted == '%' ? kDigits : bit_of(wanted);
  }

  constexpr void add_to_filter(std::string_view pattern) {
    std::size_t least_size = 0;
    bool is_word = pattern.front() != '!';
    for (const char c : pattern) {
      is_word &= c != '*' && c != '#' && c != '%' && c != '(';
      least_size += c == '*' || c == '(' || c == ')' ? 0 : 1;
    }
    has_patterns_ |= !is_word;
    if (is_word) {
      word_starts_ |= start_bit_of(pattern);
      word_ends_ |= end_bit_of(pattern);
    } else if (pattern.front() != '!') {
      pattern_starts_ |= bits_that_fit(pattern[pattern.front() == '(' ? 1 : 0]);
      pattern_ends_ |= bits_that_fit(pattern[pattern.size() - (pattern.back() == ')' ? 2 : 1)]);
      least_size_ = std::min(least_size_, static_cast<std::uint32_t>(least_size));
    }
  }

  [[nodiscard]] bool may_have(std::string_view name) const {
    if (name.empty()) return false;
    return ((word_starts_ & start_bit_of(name)) != 0 && (word_ends_ & end_bit_of(name)) != 0) ||
           (name.size() >= least_size_ && (pattern_starts_ & bit_of(name.front())) != 0 &&
            (pattern_ends_ & bit_of(name.back())) != 0);
  }
  [[nodiscard]] std::optional<std::string_view> search(std::string_view name) const;

  std::string_view text_;
  std::uint64_t word_starts_ = 0;
  std::uint64_t word_ends_ = 0;
  std::uint64_t pattern_starts_ = 0;
  std::uint64_t pattern_ends_ = 0;
  std::uint32_t least_size_ = UINT32_MAX;  // Of a name that fits a pattern.
  bool has_patterns_ = false;
};

}  // namespace ckptdb
