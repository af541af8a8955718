#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>

#include "util/buffer.h"
#include "util/result.h"

// MessagePack, read through a small window so that gigabytes of array data are stepped over and never fetched.
namespace ckptdb::msgpack {

// Returns exactly `length` bytes of the file from `offset` on.
using Fetch = std::function<Result<Buffer>(std::int64_t offset, std::int64_t length)>;

enum class Kind : std::uint8_t { nil, boolean, integer, real, string, binary, extension, array, map };

struct Token {
  Kind kind;
  // An integer's or boolean's value; the bytes that follow a string, binary or extension; a container's entries.
  std::int64_t number = 0;
  std::int8_t extension_type = 0;
  bool exceeds_int64 = false;
};

class Tokens {
 public:
  Tokens(std::int64_t size, Fetch fetch) : size_(size), fetch_(std::move(fetch)) {}

  // After a string, binary or extension, the caller must take() or skip() its bytes.
  Result<Token> next();

  // The view lasts until the next call.
  Result<std::string_view> take(std::int64_t length);
  Result<> skip(std::int64_t length);

  [[nodiscard]] std::int64_t position() const { return position_; }
  [[nodiscard]] std::int64_t remaining() const { return size_ - position_; }

 private:
  Result<std::int64_t> big_endian(std::int64_t width);
  Result<Token> sized(Kind kind, std::int64_t width);
  Result<Token> extension(std::int64_t length);
  Result<Token> integer(std::int64_t width, bool is_signed);

  std::int64_t size_;
  Fetch fetch_;
  std::int64_t position_ = 0;
  Buffer window_;
  std::int64_t window_start_ = 0;
};

tl::unexpected<Error> not_msgpack(std::string_view what);

}  // namespace ckptdb::msgpack
