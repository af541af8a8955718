#pragma once

#include <cstddef>
#include <string>
#include <string_view>

namespace ckptdb::config {

// The length of the Python string that `text` starts with, quotes included. It is 0 if the string never ends.
std::size_t python_string_length(std::string_view text);

// The JSON for a Python literal. Anything else, such as gin's `@Adafactor()`, stays as text.
std::string python_to_json(std::string_view text);

}  // namespace ckptdb::config
