#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace ckptdb {

// Returns " Did you mean X?" if `typed` looks like a typo for one of `known`, and otherwise an empty string.
std::string did_you_mean(std::string_view typed, const std::vector<std::string>& known);

}  // namespace ckptdb
