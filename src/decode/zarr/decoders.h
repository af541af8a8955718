#pragma once

#include <memory>
#include <span>
#include <string_view>

#include "decode/zarr/codecs.h"

namespace ckptdb::zarr {

// Takes the bytes of a chunk piece by piece, and passes on what they decode to.
class Decoder {
 public:
  virtual ~Decoder() = default;

  // A piece must be under 2 GiB.
  virtual Result<> write(std::string_view piece) = 0;

  // After a success the decoder is ready for another chunk. After an error it must not be used again.
  virtual Result<> finish() = 0;
};

// Undoes the codecs, and gives the result to `last`.
std::unique_ptr<Decoder> make_decoder(std::span<const ByteCodec> codecs, std::unique_ptr<Decoder> last);

// Decodes a raw deflate stream, as in a zip member.
std::unique_ptr<Decoder> make_inflater(std::unique_ptr<Decoder> next);

}  // namespace ckptdb::zarr
