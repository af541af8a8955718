#pragma once

#include <cstdint>
#include <string_view>

#include "util/byte_cursor.h"

// Walks the fields of a protobuf message without its schema, and without copying.
namespace ckptdb::protobuf {

enum Wire : std::uint8_t { kVarint = 0, kFixed64 = 1, kBytes = 2, kFixed32 = 5 };

constexpr std::uint64_t key_of(std::uint64_t number, Wire wire) { return (number << 3U) | wire; }

struct Field {
  std::uint64_t key = 0;
  std::uint64_t number = 0;  // For kBytes, their count.
  std::string_view bytes;

  [[nodiscard]] bool has_bytes() const { return (key & 7U) == kBytes; }
};

// Reads all of a field but its bytes.
inline bool read_head(ByteCursor& in, Field& field) {
  field.key = in.varint();
  switch (field.key & 7U) {
    case kVarint:
    case kBytes:
      field.number = in.varint();
      break;
    case kFixed64:
      field.number = in.little_endian(8);
      break;
    case kFixed32:
      field.number = in.little_endian(4);
      break;
    default:
      return false;
  }
  return !in.failed();
}

// Returns false if the message is malformed.
template <typename Visit>
bool for_each_field(std::string_view message, const Visit& visit) {
  for (ByteCursor in(message); in.remaining() > 0;) {
    Field field;
    if (!read_head(in, field)) return false;
    if (field.has_bytes()) field.bytes = in.bytes(field.number);
    if (in.failed()) return false;
    visit(field);
  }
  return true;
}

inline Field last_field(std::string_view message, std::uint64_t key) {
  Field last;
  for_each_field(message, [&](const Field& field) {
    if (field.key == key) last = field;
  });
  return last;
}

}  // namespace ckptdb::protobuf
