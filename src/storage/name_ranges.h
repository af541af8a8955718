#pragma once

#include <algorithm>
#include <memory>
#include <span>
#include <string_view>

#include "storage/directory.h"
#include "util/text.h"

// The entries whose names start alike. They are found by bisection, so that asking costs little in any directory.
namespace ckptdb::storage {

namespace sorted_names {
template <typename T, typename Name>
std::span<const T> starting_with(std::span<const T> sorted, std::string_view prefix, Name name) {
  const auto first =
      std::partition_point(sorted.begin(), sorted.end(), [&](const T& one) { return is_before(name(one), prefix); });
  return {first, std::find_if(first, sorted.end(), [&](const T& one) { return !name(one).starts_with(prefix); })};
}
}  // namespace sorted_names

inline std::span<const Entry> files_starting_with(const Directory& directory, std::string_view prefix) {
  if (!directory.may_have_prefix(prefix)) return {};
  return sorted_names::starting_with(std::span(directory.files()), prefix,
                                     [](const Entry& file) { return std::string_view(file.name); });
}

inline std::span<const std::unique_ptr<Directory>> subdirectories_starting_with(const Directory& directory,
                                                                                std::string_view prefix) {
  if (!directory.may_have_prefix(prefix)) return {};
  return sorted_names::starting_with(std::span(directory.subdirectories()), prefix,
                                     [](const std::unique_ptr<Directory>& below) { return below->name(); });
}

}  // namespace ckptdb::storage
