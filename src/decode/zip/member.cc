#include "decode/zip/member.h"

#include <fmt/format.h>
#include <isa-l/crc.h>

#include <algorithm>

#include "decode/zip/inflater.h"
#include "util/utf8.h"

namespace ckptdb::zip {
namespace {

constexpr std::int64_t kMostPieceBytes = std::int64_t{1} << 20;

// A member's packed bytes, and how many to unpack at most.
struct Packed {
  std::string_view name;
  Method method;
  std::int64_t offset;
  std::int64_t bytes;
  std::int64_t most_unpacked;
};

std::uint8_t* isal_bytes(std::string_view bytes) {
  return reinterpret_cast<std::uint8_t*>(const_cast<char*>(bytes.data()));
}

tl::unexpected<Error> bad_member(Cause cause, std::string_view name, std::string_view why) {
  return fail(cause, fmt::format("The zip member {} {}", escape_bytes(name), why));
}

// Takes what is at hand, so that reading the start of a member fetches no more than it must.
Result<std::string_view> next_piece(RangedReader& file, std::int64_t offset, std::int64_t end) {
  return CKPTDB_TRY(file.at_least(offset, 1)).substr(0, std::min(end - offset, kMostPieceBytes));
}

Result<> copy_stored(RangedReader& file, const Packed& packed, const Sink& sink) {
  const std::int64_t end = packed.offset + std::min(packed.bytes, packed.most_unpacked);
  for (std::int64_t at = packed.offset; at < end;) {
    const std::string_view piece = CKPTDB_TRY(next_piece(file, at, end));
    at += static_cast<std::int64_t>(piece.size());
    CKPTDB_TRY(sink(piece));
  }
  return {};
}

Result<> inflate(RangedReader& file, const Packed& packed, const Sink& sink) {
  Inflater inflater;
  Buffer out(std::min(packed.most_unpacked, kMostPieceBytes / 4));
  std::string_view input;
  for (std::int64_t left = 0; (left = packed.most_unpacked - inflater.bytes_out()) > 0;) {
    const std::int64_t taken = inflater.bytes_in();
    if (input.empty() && taken < packed.bytes)
      input = CKPTDB_TRY(next_piece(file, packed.offset + taken, packed.offset + packed.bytes));
    const Result<std::int64_t> made = inflater.inflate(input, out.span().first(std::min(left, std::ssize(out.view()))));
    if (!made) return bad_member(Cause::corrupt, packed.name, made.error().message);
    if (*made == 0 && inflater.bytes_in() == taken) break;
    CKPTDB_TRY(sink(out.view().substr(0, *made)));
  }
  return {};
}

Result<> unpack(RangedReader& file, const Packed& packed, const Sink& sink) {
  if (packed.method == Method::stored) return copy_stored(file, packed, sink);
  if (packed.method == Method::deflated) return inflate(file, packed, sink);
  return bad_member(Cause::unsupported, packed.name,
                    fmt::format("is compressed with method {}", static_cast<unsigned>(packed.method)));
}

Result<Packed> locate(RangedReader& file, const Member& member, std::int64_t most_unpacked) {
  if (member.is_encrypted) return bad_member(Cause::unsupported, member.name, "is encrypted");
  return Packed{member.name, member.method, CKPTDB_TRY(data_offset(file, member)), member.packed_bytes, most_unpacked};
}

// The result grows with what is really there, whatever size the directory claims.
Result<Buffer> gather(RangedReader& file, const Packed& packed) {
  if (packed.method == Method::stored) {
    return Buffer(CKPTDB_TRY(file.read(packed.offset, std::min(packed.bytes, packed.most_unpacked))));
  }
  Buffer all(0);
  CKPTDB_TRY(unpack(file, packed, [&](std::string_view piece) -> Result<> {
    all.resize(all.size() + piece.size());
    piece.copy(all.span().last(piece.size()).data(), piece.size());
    return {};
  }));
  return all;
}

}  // namespace

Result<Buffer> read_member(RangedReader& file, const Member& member, std::int64_t most_bytes) {
  const std::int64_t wanted = std::min(most_bytes, member.bytes);
  const Packed packed = CKPTDB_TRY(locate(file, member, wanted));
  Buffer bytes = CKPTDB_TRY(gather(file, packed));
  if (static_cast<std::int64_t>(bytes.size()) < wanted) return bad_member(Cause::corrupt, member.name, "ends too soon");
  return bytes;
}

Result<Buffer> read_member(RangedReader& file, const LocalHeader& header, std::int64_t most_bytes) {
  CKPTDB_TRY(file.require(header.data_offset, 0));
  return gather(file, {header.name, header.method, header.data_offset, file.size() - header.data_offset, most_bytes});
}

Result<> stream_member(RangedReader& file, const Member& member, const Sink& sink) {
  std::uint32_t crc = 0;
  std::int64_t bytes = 0;
  const Packed packed = CKPTDB_TRY(locate(file, member, member.bytes));
  CKPTDB_TRY(unpack(file, packed, [&](std::string_view piece) {
    crc = crc32_gzip_refl(crc, isal_bytes(piece), piece.size());
    bytes += static_cast<std::int64_t>(piece.size());
    return sink(piece);
  }));
  if (bytes < member.bytes) return bad_member(Cause::corrupt, member.name, "ends too soon");
  if (member.crc != 0 && crc != member.crc) return bad_member(Cause::corrupt, member.name, "fails its checksum");
  return {};
}

std::uint32_t crc32(std::string_view bytes, std::uint32_t so_far) {
  return crc32_gzip_refl(so_far, isal_bytes(bytes), bytes.size());
}

}  // namespace ckptdb::zip
