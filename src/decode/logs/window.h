#pragma once

#include <cstdint>
#include <string_view>

#include "decode/logs/log.h"

namespace ckptdb::logs {

// The part of a file that is in memory. Reads grow while they follow one another, and start small again after a jump.
class Window {
 public:
  explicit Window(const Input& input) : input_(input) {}

  // The bytes from `offset` on: at least `length` of them unless the file ends first. They last until the next call.
  Result<std::string_view> at(std::int64_t offset, std::int64_t length) {
    const bool is_held = offset >= start_ && offset + length <= end_;
    if (!is_held) CKPTDB_TRY(move_to(offset, length));
    return bytes_.view().substr(offset - start_);
  }

 private:
  Result<> move_to(std::int64_t offset, std::int64_t length);

  const Input& input_;
  Buffer bytes_;
  std::int64_t start_ = 0;
  std::int64_t end_ = 0;
};

}  // namespace ckptdb::logs
