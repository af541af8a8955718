#include "decode/ocdbt/envelope.h"

#include <fmt/format.h>
#include <isa-l/crc.h>
#include <zstd.h>
#include <zstd_errors.h>

#include <algorithm>
#include <memory>

#include "util/byte_cursor.h"
#include "util/human.h"
#include "util/lfs.h"
#include "util/limits.h"

namespace ckptdb::ocdbt {
namespace {

constexpr std::size_t kChecksumBytes = 4;

tl::unexpected<Error> too_large(std::size_t max_bytes) {
  return fail(Cause::limit, fmt::format("The OCDBT index decodes to more than the limit of {}",
                                        human_bytes(static_cast<std::int64_t>(max_bytes))));
}

// A frame seldom says how large its content is. Decoding into a buffer of a guessed size, and again into a larger one
// if it is too small, is quicker than streaming through zstd's own window.
Result<Buffer> decompress(std::string_view frame, std::size_t max_bytes) {
  thread_local const std::unique_ptr<ZSTD_DCtx, decltype(&ZSTD_freeDCtx)> context(ZSTD_createDCtx(), ZSTD_freeDCtx);
  if (!context) throw std::bad_alloc();
  const unsigned long long declared = ZSTD_getFrameContentSize(frame.data(), frame.size());
  const std::size_t guess = declared <= max_bytes ? declared : std::max(frame.size() * 2, limits::kMiB);
  for (std::size_t capacity = std::min(guess, max_bytes);; capacity = std::min(capacity * 4 + 1024, max_bytes)) {
    Buffer body(capacity);
    const std::size_t size =
        ZSTD_decompressDCtx(context.get(), body.span().data(), capacity, frame.data(), frame.size());
    if (ZSTD_isError(size) == 0) {
      body.resize(size);
      return body;
    }
    if (ZSTD_getErrorCode(size) != ZSTD_error_dstSize_tooSmall) {
      return fail(Cause::corrupt, fmt::format("The OCDBT index does not decompress: {}", ZSTD_getErrorName(size)));
    }
    if (capacity == max_bytes) return too_large(max_bytes);
  }
}

}  // namespace

std::uint32_t crc32c(std::string_view bytes) {
  // ISA-L only reads the bytes, though its signature does not say so.
  auto* data = reinterpret_cast<unsigned char*>(const_cast<char*>(bytes.data()));
  return ~crc32_iscsi(data, static_cast<int>(bytes.size()), ~0U);
}

Result<Buffer> open_envelope(std::string_view bytes, std::string_view magic, std::size_t max_body_bytes) {
  if (is_lfs_pointer(bytes)) return fail_as_lfs_pointer();
  ByteCursor in(bytes);
  const bool has_magic = in.bytes(magic.size()) == magic;
  const std::uint64_t length = in.little_endian(8);
  const std::uint64_t version = in.varint();
  const std::uint64_t compression = in.varint();
  if (in.failed() || in.remaining() < kChecksumBytes || (has_magic && length > bytes.size())) {
    return fail(Cause::truncated, "The OCDBT index is cut short");
  }
  if (!has_magic) return fail(Cause::corrupt, "The file does not hold the OCDBT index that it should");
  if (length != bytes.size()) return fail(Cause::corrupt, "The OCDBT index has the wrong length");

  const std::string_view body = in.bytes(in.remaining() - kChecksumBytes);
  if (in.little_endian(kChecksumBytes) != crc32c(bytes.substr(0, bytes.size() - kChecksumBytes))) {
    return fail(Cause::corrupt, "The OCDBT index fails its checksum");
  }
  if (version != 0 || compression > 1) {
    return fail(Cause::unsupported,
                fmt::format("OCDBT version {} with compression {} is unknown", version, compression));
  }
  if (compression == 1) return decompress(body, max_body_bytes);
  if (body.size() > max_body_bytes) return too_large(max_body_bytes);
  return Buffer(body);
}

}  // namespace ckptdb::ocdbt
