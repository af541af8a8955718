#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace ckptdb::json {

// Starts a string that stands for a number. U+FDD0 is a code point that Unicode reserves for such internal use.
constexpr std::string_view kNumberTag = "\xef\xb7\x90#";

struct Repaired {
  std::string text;
  bool was_cut = false;
};

// Rewrites what Python accepts and simdjson does not. NaN, infinities and huge integers become tagged strings; lone
// surrogates and bytes that are not UTF-8 become U+FFFD; what is nested too deep becomes null; a BOM and comments go,
// and UTF-16 is converted. Anything else that is wrong stays wrong.
Repaired repair(std::string_view text);

// The first JSON object in text that has more around it, as a copy pasted from a web page has.
std::optional<std::string_view> find_object(std::string_view text);

}  // namespace ckptdb::json
