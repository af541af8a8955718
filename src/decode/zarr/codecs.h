#pragma once

#include <memory>
#include <vector>

#include "decode/zarr/metadata.h"

namespace ckptdb::zarr {

enum class ByteCodec : std::uint8_t { zstd, gzip, zlib, crc32c };

struct Sharding;

// How the chunks of an array are encoded.
struct Codecs {
  std::vector<ByteCodec> byte_codecs;        // In the order in which they were applied.
  Amount decoded_bytes;                      // Of one chunk. Unknown if the dtype is.
  std::shared_ptr<const Sharding> sharding;  // If set, the two above do not apply.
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

}  // namespace ckptdb::zarr
