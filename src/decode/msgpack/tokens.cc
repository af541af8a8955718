#include "decode/msgpack/tokens.h"

#include <algorithm>

namespace ckptdb::msgpack {

tl::unexpected<Error> not_msgpack(std::string_view what) {
  return fail(Cause::corrupt, "The msgpack file is malformed: " + std::string(what));
}

Result<> Tokens::skip(std::int64_t length) {
  if (length > remaining()) return fail(Cause::truncated, "The msgpack file is cut short");
  position_ += length;
  return {};
}

Result<std::string_view> Tokens::take(std::int64_t length) {
  constexpr std::int64_t kWindowBytes = 32768;
  const std::int64_t start = position_;
  CKPTDB_TRY(skip(length));
  if (position_ > window_start_ + static_cast<std::int64_t>(window_.size())) {
    window_ = CKPTDB_TRY(fetch_(start, std::min(std::max(length, kWindowBytes), size_ - start)));
    window_start_ = start;
  }
  return window_.view().substr(start - window_start_, length);
}

Result<std::int64_t> Tokens::big_endian(std::int64_t width) {
  const std::string_view bytes = CKPTDB_TRY(take(width));
  std::uint64_t number = 0;
  for (const unsigned char byte : bytes) number = (number << 8U) | byte;
  return static_cast<std::int64_t>(number);
}

Result<Token> Tokens::sized(Kind kind, std::int64_t width) { return Token{kind, CKPTDB_TRY(big_endian(width))}; }

Result<Token> Tokens::extension(std::int64_t length) {
  return Token{Kind::extension, length, static_cast<std::int8_t>(CKPTDB_TRY(big_endian(1)))};
}

Result<Token> Tokens::integer(std::int64_t width, bool is_signed) {
  const std::int64_t bits = CKPTDB_TRY(big_endian(width));
  if (!is_signed) return Token{.kind = Kind::integer, .number = bits, .exceeds_int64 = bits < 0};
  const std::int64_t unused = 64 - 8 * width;
  return Token{Kind::integer, (bits << unused) >> unused};
}

Result<Token> Tokens::next() {
  const std::int64_t tag = CKPTDB_TRY(big_endian(1));
  const auto width_from = [&](std::int64_t first_tag) { return std::int64_t{1} << (tag - first_tag); };
  if (tag <= 0x7f) return Token{Kind::integer, tag};
  if (tag <= 0x8f) return Token{Kind::map, tag - 0x80};
  if (tag <= 0x9f) return Token{Kind::array, tag - 0x90};
  if (tag <= 0xbf) return Token{Kind::string, tag - 0xa0};
  if (tag == 0xc0) return Token{Kind::nil};
  if (tag == 0xc1) return not_msgpack("it holds a byte that means nothing");
  if (tag <= 0xc3) return Token{Kind::boolean, tag - 0xc2};
  if (tag <= 0xc6) return sized(Kind::binary, width_from(0xc4));
  if (tag <= 0xc9) return extension(CKPTDB_TRY(big_endian(width_from(0xc7))));
  if (tag <= 0xcb) return sized(Kind::real, 4 * width_from(0xca));
  if (tag <= 0xcf) return integer(width_from(0xcc), false);
  if (tag <= 0xd3) return integer(width_from(0xd0), true);
  if (tag <= 0xd8) return extension(width_from(0xd4));
  if (tag <= 0xdb) return sized(Kind::string, width_from(0xd9));
  if (tag <= 0xdd) return sized(Kind::array, 2 * width_from(0xdc));
  if (tag <= 0xdf) return sized(Kind::map, 2 * width_from(0xde));
  return Token{Kind::integer, tag - 0x100};
}

}  // namespace ckptdb::msgpack
