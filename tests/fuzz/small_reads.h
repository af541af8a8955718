#pragma once

#include <cstdlib>
#include <string_view>

#include "util/ranged_reader.h"

namespace ckptdb::test {

// Its blocks are so small that a view which outlives its call soon points to freed memory.
inline RangedReader in_small_reads(std::string_view bytes) {
  const auto fetch = [bytes](std::int64_t offset, std::int64_t length) {
    if (offset < 0 || length < 0 || static_cast<std::size_t>(offset + length) > bytes.size()) std::abort();
    return Buffer(bytes.substr(offset, length));
  };
  return {static_cast<std::int64_t>(bytes.size()), fetch, {32, 100}};
}

}  // namespace ckptdb::test
