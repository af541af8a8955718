#pragma once

#include <cstdint>
#include <string_view>

#include "util/buffer.h"
#include "util/result.h"

// OCDBT is TensorStore's key-value store, in which Orbax keeps its arrays.
namespace ckptdb::ocdbt {

constexpr std::string_view kManifestMagic = "\x0c\xdb\x3a\x2a";
constexpr std::string_view kNodeMagic = "\x0c\xdb\x20\xde";

std::uint32_t crc32c(std::string_view bytes);

// Checks the magic, length and checksum of a manifest or node, and returns its body, decompressed.
Result<Buffer> open_envelope(std::string_view bytes, std::string_view magic, std::size_t max_body_bytes);

}  // namespace ckptdb::ocdbt
