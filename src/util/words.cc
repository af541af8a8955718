#include "util/words.h"

#include <algorithm>
#include <cctype>

#include "util/text.h"

namespace ckptdb {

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

}  // namespace ckptdb
