#pragma once

#include <functional>
#include <memory>

#include "decode/zarr/decoders.h"

namespace ckptdb::zarr {

// Gives at least one and at most `length` bytes of a chunk, from `offset` on. They last until the next call.
using ReadPiece = std::function<Result<std::string_view>(std::int64_t offset, std::int64_t length)>;

// Checks that chunks decode, in a fixed amount of memory. Only one thread may use it at a time.
class ChunkChecker {
 public:
  // Cause::corrupt comes with a clause that says what is wrong: "it fails its checksum". Errors from `read` are passed
  // on. `codecs` must outlive the checker.
  Result<> check(const Codecs& codecs, std::int64_t length, const ReadPiece& read);

 private:
  struct Extent {
    std::int64_t offset;
    std::int64_t length;
    auto operator<=>(const Extent&) const = default;
  };

  Result<> check_extent(const Codecs& codecs, Extent extent, const ReadPiece& read);
  static Result<std::vector<Extent>> read_shard_index(const Sharding& sharding, Extent shard, const ReadPiece& read);

  // Setting up a decoder costs more than decoding a small chunk.
  std::unique_ptr<Decoder> decoder_;
  const Codecs* decoder_is_for_ = nullptr;
};

}  // namespace ckptdb::zarr
