#pragma once

#include <string>
#include <string_view>

namespace ckptdb::json {

constexpr std::string_view kRedacted = "[redacted]";

// True for `hf_token` and `apiKey`; false for `max_tokens`, `pad_token` and `tokenizer`.
bool names_a_secret(std::string_view name);

// Hides the password in `scheme://user:password@host`, and the value in `token=value`.
std::string redact_within(std::string_view text);

}  // namespace ckptdb::json
