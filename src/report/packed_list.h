#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>

namespace ckptdb::report {

// Gzip, then base64. Whatever `json` holds, the result cannot end or alter the markup around it.
std::string packed(std::string_view json);

// The first entries of a list, as many as fit. They are packed in groups, so the page unpacks only what is opened.
struct PackedList {
  std::string json;        // `[{"count":N,"data":"..."},...]`, where `data` is a packed array of N entries.
  std::int64_t count = 0;  // Entries that it holds.
};

// `entry` gives the JSON for a number below `count`. It is not called for those far beyond what fits.
PackedList pack_list(std::size_t most_bytes, std::int64_t count, const std::function<std::string(std::int64_t)>& entry);

}  // namespace ckptdb::report
