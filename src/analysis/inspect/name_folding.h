#pragma once

#include <string>
#include <string_view>
#include <vector>

// Names that differ only in their numbers, written once.
namespace ckptdb::analysis {

struct FoldedName {
  std::string text;                  // As a shell would expand it: `block_{0..23}`, `{0..6..2}`, `norm{1,2}`.
  std::vector<std::size_t> members;  // Places in the names given, in the natural order of those names.
};

// Each name is in exactly one result, and a result expands to its members and nothing else. Sorted by first member.
std::vector<FoldedName> fold_names(const std::vector<std::string_view>& names);

// The runs of digits in a name.
std::vector<std::string_view> numbers_in(std::string_view name);

}  // namespace ckptdb::analysis
