#include "decode/tensorflow/table.h"

#include <fmt/format.h>

#include <string>

#include "decode/tensorflow/checksum.h"
#include "util/byte_cursor.h"

namespace ckptdb::tensorflow {
namespace {

constexpr std::size_t kFooterBytes = 48;
constexpr std::size_t kTrailerBytes = 5;  // The kind of compression, and a checksum.

// Takes the offset and size of a block from `handle`. The block must start at `free` or later, and moves that past it.
Result<std::string_view> take_block(std::string_view table, ByteCursor& handle, std::size_t& free) {
  const std::uint64_t offset = handle.varint();
  const std::uint64_t size = handle.varint();
  ByteCursor in(table);
  in.bytes(offset);
  const std::string_view block = in.bytes(size);
  const std::string_view compression = in.bytes(1);
  const std::uint64_t checksum = in.little_endian(4);
  if (handle.failed() || in.failed() || offset < free)
    return fail(Cause::corrupt, "The index refers to a block that it does not have");
  if (checksum != masked(crc32c(compression, crc32c(block))))
    return fail(Cause::corrupt, fmt::format("The block at byte {} of the index fails its checksum", offset));
  if (compression.front() != 0) return fail(Cause::unsupported, "The index is compressed");
  free = offset + size + kTrailerBytes;
  return block;
}

// A key shares a prefix with the one before it. The block ends with a list of offsets that only a search needs.
Result<> for_each_row_of_block(std::string_view block, const VisitRow& visit) {
  const auto malformed = [] { return fail(Cause::corrupt, "A block of the index is malformed"); };
  if (block.size() < 4) return malformed();
  const std::uint64_t list_bytes = 4 * (ByteCursor(block.substr(block.size() - 4)).little_endian(4) + 1);
  if (list_bytes > block.size()) return malformed();
  std::string key;
  for (ByteCursor in(block.substr(0, block.size() - list_bytes)); in.remaining() > 0;) {
    const std::uint64_t shared_bytes = in.varint();
    const std::uint64_t new_bytes = in.varint();
    const std::uint64_t value_bytes = in.varint();
    const std::string_view rest_of_key = in.bytes(new_bytes);
    const std::string_view value = in.bytes(value_bytes);
    if (in.failed() || shared_bytes > key.size()) return malformed();
    key.resize(shared_bytes);
    CKPTDB_TRY(visit(key += rest_of_key, value));
  }
  return {};
}

}  // namespace

Result<> for_each_row(std::string_view table, const VisitRow& visit) {
  if (table.size() < kFooterBytes || !table.ends_with(kTableMagic))
    return fail(Cause::truncated, "The index lacks the footer that is written last");
  ByteCursor footer(table.substr(table.size() - kFooterBytes));
  table.remove_suffix(kFooterBytes);
  std::size_t free = 0;
  CKPTDB_TRY(take_block(table, footer, free));  // It lists filters, which TensorFlow does not use.
  const std::string_view list_of_blocks = CKPTDB_TRY(take_block(table, footer, free));
  free = 0;
  return for_each_row_of_block(list_of_blocks, [&](std::string_view /*key*/, std::string_view value) -> Result<> {
    ByteCursor handle(value);
    return for_each_row_of_block(CKPTDB_TRY(take_block(table, handle, free)), visit);
  });
}

}  // namespace ckptdb::tensorflow
