#include "decode/zarr/chunk_check.h"

#include <algorithm>

#include "decode/ocdbt/envelope.h"
#include "util/byte_cursor.h"
#include "util/limits.h"

namespace ckptdb::zarr {

Result<> ChunkChecker::check(const Codecs& codecs, std::int64_t length, const ReadPiece& read) {
  Result<> checked = check_extent(codecs, {0, length}, read);
  if (!checked) decoder_is_for_ = nullptr;
  return checked;
}

Result<> ChunkChecker::check_extent(const Codecs& codecs, Extent extent, const ReadPiece& read) {
  if (codecs.sharding) {
    const std::vector<Extent> inner_chunks = CKPTDB_TRY(read_shard_index(*codecs.sharding, extent, read));
    for (const Extent inner : inner_chunks) CKPTDB_TRY(check_extent(codecs.sharding->inner, inner, read));
    return {};
  }
  if (decoder_is_for_ != &codecs) decoder_ = make_decoder(codecs);
  decoder_is_for_ = &codecs;
  for (std::int64_t done = 0; done < extent.length;) {
    const std::string_view piece = CKPTDB_TRY(read(extent.offset + done, extent.length - done));
    CKPTDB_TRY(decoder_->write(piece));
    done += std::ssize(piece);
  }
  return decoder_->finish();
}

Result<std::vector<ChunkChecker::Extent>> ChunkChecker::read_shard_index(const Sharding& sharding, Extent shard,
                                                                         const ReadPiece& read) {
  const Amount length = plus(times(sharding.inner_count, 16), sharding.index_has_checksum ? 4 : 0);
  if (!length || *length > shard.length) return fail(Cause::corrupt, "it is shorter than its shard index");
  if (*length > static_cast<std::int64_t>(limits::kShardIndexBytes)) {
    return fail(Cause::limit, "A shard index is larger than the limit of 64 MiB");
  }
  const std::int64_t start = shard.offset + (sharding.is_index_first ? 0 : shard.length - *length);
  std::string index;
  while (std::ssize(index) < *length) index += CKPTDB_TRY(read(start + std::ssize(index), *length - std::ssize(index)));

  const std::string_view entries = std::string_view(index).substr(0, 16 * sharding.inner_count);
  if (sharding.index_has_checksum &&
      ByteCursor(std::string_view(index).substr(entries.size())).little_endian(4) != ocdbt::crc32c(entries)) {
    return fail(Cause::corrupt, "its shard index fails its checksum");
  }
  std::vector<Extent> extents;
  const auto size = static_cast<std::uint64_t>(shard.length);
  for (ByteCursor in(entries); in.remaining() > 0;) {
    const std::uint64_t offset = in.little_endian(8);
    const std::uint64_t bytes = in.little_endian(8);
    if (offset == UINT64_MAX && bytes == UINT64_MAX) continue;  // All fill values.
    if (offset > size || bytes > size - offset) return fail(Cause::corrupt, "its shard index points outside it");
    extents.push_back({shard.offset + static_cast<std::int64_t>(offset), static_cast<std::int64_t>(bytes)});
  }
  // Equal inner chunks may share their bytes.
  std::sort(extents.begin(), extents.end());
  extents.erase(std::unique(extents.begin(), extents.end()), extents.end());
  const auto overlap = [](Extent a, Extent b) { return a.offset + a.length > b.offset; };
  if (std::adjacent_find(extents.begin(), extents.end(), overlap) != extents.end()) {
    return fail(Cause::corrupt, "its shard index has chunks that overlap");
  }
  return extents;
}

}  // namespace ckptdb::zarr
