#pragma once

#include <initializer_list>
#include <string>
#include <string_view>
#include <vector>

namespace ckptdb {

// The runs of letters in a name, in lower case. `apiKey`, `API_KEY` and `--api-key` all give {"api", "key"}.
std::vector<std::string> words_of(std::string_view name);

bool has_word(const std::vector<std::string>& words, std::initializer_list<std::string_view> choices);

}  // namespace ckptdb
