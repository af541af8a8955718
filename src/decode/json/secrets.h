#pragma once

#include <string>
#include <string_view>

namespace ckptdb::json {

constexpr std::string_view kRedacted = "[redacted]";

// True for `hf_token`, `apiKey` and `db_pass`; false for `max_tokens`, `pad_token`, `token_mixer` and `sort_key`.
bool names_a_secret(std::string_view name);

// Whether the text looks generated and its name speaks of a key, as with 40 hexadecimal digits under `together_key`.
bool is_random_key(std::string_view name, std::string_view text);

// Whether the text is one that a secret's name may have without being one, such as `None` or `<eot>`.
bool is_harmless_value(std::string_view name, std::string_view text);

// Hides the secrets that are part of a longer text: in a command line, a URL, a header, or another config.
std::string redact_within(std::string_view text);

}  // namespace ckptdb::json
