#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace ckptdb {

// " Did you mean X?" if one of `known` is a slip of the finger away from `typed`; else nothing.
std::string did_you_mean(std::string_view typed, const std::vector<std::string>& known);

}  // namespace ckptdb
