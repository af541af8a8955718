#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace ckptdb {

// Encrypts `text` with AES-256-GCM, under a hash of `secret`. Returns nothing if OpenSSL refuses.
std::optional<std::string> seal(std::string_view secret, std::string_view text);

// Returns nothing if the secret differs, or the sealed bytes have changed.
std::optional<std::string> unseal(std::string_view secret, std::string_view sealed);

}  // namespace ckptdb
