#pragma once

#include <memory>
#include <vector>

#include "decode/zarr/metadata.h"

namespace ckptdb::zarr {

enum class ByteCodec : std::uint8_t { zstd, gzip, zlib, blosc, crc32c };

struct Sharding;

// How the chunks of an array are encoded.
struct Codecs {
  std::vector<std::int64_t> shape;  // Of one chunk, in the order of the array's dimensions.
  std::vector<std::int64_t> order;  // Those dimensions as they are stored, slowest first.
  bool is_big_endian = false;
  std::vector<ByteCodec> byte_codecs;        // In the order in which they were applied.
  Amount decoded_bytes;                      // Of one chunk. Unknown if the dtype is.
  std::shared_ptr<const Sharding> sharding;  // If set, the three above do not apply.
};

// zarr v3's `sharding_indexed`: a chunk holds smaller ones, and an index of their offsets and lengths.
struct Sharding {
  Codecs inner;
  std::int64_t inner_count = 0;
  bool is_index_first = false;
  bool index_has_checksum = false;
};

// Cause::unsupported for a codec that we cannot decode.
Result<Codecs> codecs_of(const Metadata& metadata);

// The element, little-endian, that stands for each one in a chunk that was not stored. None if we cannot tell.
std::optional<std::string> fill_value_of(const Metadata& metadata);

}  // namespace ckptdb::zarr
