#pragma once

#include <fmt/format.h>

#include <cstdint>
#include <string_view>

#include "util/protobuf.h"
#include "util/ranged_reader.h"

// Walks a protobuf message in a file, and reads only the fields that are asked for.
namespace ckptdb::protobuf {

// Bytes of the file.
struct Range {
  std::int64_t offset = 0;
  std::int64_t length = 0;

  [[nodiscard]] std::int64_t end() const { return offset + length; }
};

// Calls `visit(field, value)`, which returns a Result. The field's bytes are not read, and lie at `value`.
template <typename Visit>
Result<> for_each_field(RangedReader& file, Range message, const Visit& visit) {
  constexpr std::int64_t kLongestHead = 20;
  // Only the outermost message ends with the file, so only there does a field that is too long show a cut.
  const bool is_whole_file = message.length == file.size();
  for (std::int64_t at = message.offset; at < message.end();) {
    const std::string_view head = CKPTDB_TRY(file.read(at, std::min(kLongestHead, message.end() - at)));
    ByteCursor in(head);
    Field field;
    const bool is_field = read_head(in, field) && field.key >= key_of(1, kVarint);
    if (is_whole_file && in.failed() && std::ssize(head) < kLongestHead)
      return fail(Cause::truncated, fmt::format("The file ends inside the field at byte {}", at));
    const std::int64_t start = at + std::ssize(head) - std::ssize(in.rest());
    const auto length = static_cast<std::int64_t>(field.has_bytes() ? field.number : 0);
    if (is_field && is_whole_file) CKPTDB_TRY(file.require(start, length));
    if (!is_field || length < 0 || length > message.end() - start)
      return fail(Cause::corrupt, fmt::format("The protobuf field at byte {} is malformed", at));
    CKPTDB_TRY(visit(field, Range{start, length}));
    at = start + length;
  }
  return {};
}

// Reads a field that is a name or a small message. The view lasts until the next read.
inline Result<std::string_view> read_short(RangedReader& file, Range value) {
  constexpr std::int64_t kMostBytes = 65536;
  if (value.length <= kMostBytes) return file.read(value.offset, value.length);
  return fail(Cause::limit, fmt::format("The name at byte {} is over the limit of 64 KiB", value.offset));
}

}  // namespace ckptdb::protobuf
