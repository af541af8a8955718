#include "decode/tensorflow/checksum.h"

#include <isa-l/crc.h>

#include <array>

namespace ckptdb::tensorflow {
namespace {

// The product of two polynomials modulo CRC32C's. The highest bit is the constant term.
std::uint32_t product_of(std::uint32_t a, std::uint32_t b) {
  constexpr std::uint32_t kPolynomial = 0x82f63b78;
  std::uint32_t product = 0;
  for (; a != 0; a <<= 1U) {
    if ((a >> 31U) != 0) product ^= b;
    b = (b >> 1U) ^ ((b & 1U) != 0 ? kPolynomial : 0);
  }
  return product;
}

}  // namespace

std::uint32_t crc32c(std::string_view bytes, std::uint32_t so_far) {
  if (bytes.empty()) return so_far;
  // ISA-L's signature lacks the const.
  return ~crc32_iscsi(reinterpret_cast<unsigned char*>(const_cast<char*>(bytes.data())), static_cast<int>(bytes.size()),
                      ~so_far);
}

std::uint32_t share_of_piece(std::uint32_t crc_of_piece, std::int64_t bytes_after) {
  std::uint32_t shift = 1U << 23U;  // x to the 8th, which moves a checksum past one byte.
  for (; bytes_after > 0; bytes_after /= 2, shift = product_of(shift, shift)) {
    if (bytes_after % 2 == 1) crc_of_piece = product_of(shift, crc_of_piece);
  }
  return crc_of_piece;
}

TensorChecksum::TensorChecksum(Layout layout, std::int64_t elements)
    : layout_(layout),
      lengths_left_(elements),
      plain_bytes_left_(layout == Layout::plain || elements == 0 ? UINT64_MAX : 0) {}

void TensorChecksum::add(std::string_view bytes) {
  while (!bytes.empty()) {
    const std::string_view plain = bytes.substr(0, plain_bytes_left_);
    crc_ = crc32c(plain, crc_);
    plain_bytes_left_ -= plain.size();
    bytes.remove_prefix(plain.size());
    if (bytes.empty()) return;
    add_byte_of_length(static_cast<std::uint8_t>(bytes.front()));
    bytes.remove_prefix(1);
  }
}

void TensorChecksum::add_byte_of_length(std::uint8_t byte) {
  constexpr std::size_t kShortBytes = 4;
  if (length_bits_ < 64) {
    length_ |= std::uint64_t{byte & 0x7fU} << length_bits_;
    length_bits_ += 7;
  }
  if (byte >= 0x80) return;
  const auto number = std::bit_cast<std::array<char, sizeof length_>>(length_);
  const bool is_short = layout_ == Layout::strings && length_ <= UINT32_MAX;
  crc_ = crc32c({number.data(), is_short ? kShortBytes : number.size()}, crc_);
  if (layout_ == Layout::variants) plain_bytes_left_ = length_ + kShortBytes;
  if (--lengths_left_ == 0) plain_bytes_left_ = UINT64_MAX;
  length_ = length_bits_ = 0;
}

}  // namespace ckptdb::tensorflow
