#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>

namespace ckptdb::report {

// Compresses with gzip and encodes as base64, so that nothing in `json` can affect the markup around it.
std::string packed(std::string_view json);

// The first entries of a list, as many as fit. They are packed in groups, so the page unpacks only what is opened.
struct PackedList {
  std::string json;        // `[{"count":N,"data":"..."},...]`, where `data` is a packed array of N entries.
  std::int64_t count = 0;  // Entries that it holds.
};

// `entry(i)` returns the JSON of entry i. It is no longer called once the list is full.
PackedList pack_list(std::size_t most_bytes, std::int64_t count, const std::function<std::string(std::int64_t)>& entry);

}  // namespace ckptdb::report
