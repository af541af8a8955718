#pragma once

#include <bit>
#include <cstdint>
#include <string_view>

// The CRC32C checksums of TensorFlow's files.
namespace ckptdb::tensorflow {

// `so_far` is the checksum of the bytes before these.
std::uint32_t crc32c(std::string_view bytes, std::uint32_t so_far = 0);

// TensorFlow stores every checksum in this form.
constexpr std::uint32_t masked(std::uint32_t crc) { return std::rotr(crc, 15) + 0xa282ead8U; }

// What a piece adds to the checksum of a whole, which is the exclusive or of all its pieces' shares. So threads can
// check the pieces of one tensor in any order.
std::uint32_t share_of_piece(std::uint32_t crc_of_piece, std::int64_t bytes_after);

// How a tensor's elements are stored.
enum class Layout : std::uint8_t {
  plain,
  strings,   // All the lengths, a checksum of those, and all the strings.
  variants,  // A length, the bytes and a checksum for each element.
};

// The checksum of one stored tensor. A length is stored as a varint, but is checked as a number of fixed width.
class TensorChecksum {
 public:
  TensorChecksum(Layout layout, std::int64_t elements);

  // Takes the stored bytes, in pieces of any size.
  void add(std::string_view bytes);

  [[nodiscard]] std::uint32_t value() const { return crc_; }

 private:
  void add_byte_of_length(std::uint8_t byte);

  Layout layout_;
  std::int64_t lengths_left_;
  std::uint64_t plain_bytes_left_;  // Before the next length.
  std::uint64_t length_ = 0;
  unsigned length_bits_ = 0;
  std::uint32_t crc_ = 0;
};

}  // namespace ckptdb::tensorflow
