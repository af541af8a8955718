#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "util/ranged_reader.h"

namespace ckptdb::pickle {

// The bytes of a pickle, in order. After the first error every read gives zero or nothing, so that the reader checks
// once for each opcode.
class Input {
 public:
  Input(RangedReader& file, std::int64_t offset, std::int64_t end, std::int64_t fetches)
      : file_(file), end_(end), fetches_left_(fetches), window_end_(offset) {}

  [[nodiscard]] std::int64_t position() const { return window_end_ - (stop_ - at_); }
  [[nodiscard]] const std::optional<Error>& error() const { return error_; }

  // The first error stays.
  void fail(Error error);

  std::uint8_t byte() { return at_ != stop_ || fill(1) ? static_cast<std::uint8_t>(*at_++) : 0; }

  // The view lasts until the next read.
  std::string_view bytes(std::int64_t count) {
    if (count > stop_ - at_ && !fill(count)) return {};
    at_ += count;
    return {at_ - count, static_cast<std::size_t>(count)};
  }

  template <std::size_t Width>
  std::uint64_t little_endian() {
    const std::string_view taken = bytes(Width);
    std::uint64_t number = 0;
    if (taken.empty()) return number;
    for (std::size_t i = 0; i < Width; ++i) number |= std::uint64_t{static_cast<std::uint8_t>(taken[i])} << (8 * i);
    return number;
  }

  // The text up to the next newline. The view lasts until the next read.
  std::string_view line();

  void skip(std::uint64_t count);

 private:
  bool fill(std::int64_t count);
  bool has(std::uint64_t count);

  RangedReader& file_;
  std::int64_t end_;
  std::int64_t fetches_left_;
  const char* at_ = nullptr;
  const char* stop_ = nullptr;
  std::int64_t window_end_;  // The offset of stop_.
  std::optional<Error> error_;
};

}  // namespace ckptdb::pickle
