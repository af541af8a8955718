#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace ckptdb {

// Uses the standard alphabet, with padding.
std::string encode_base64(std::string_view bytes);

// Uses the URL-safe alphabet, without padding.
std::string encode_base64_for_urls(std::string_view bytes);

// Accepts both alphabets, with or without padding.
std::optional<std::string> decode_base64(std::string_view text);

}  // namespace ckptdb
