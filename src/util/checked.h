#pragma once

#include <cstdint>
#include <limits>
#include <optional>

namespace ckptdb {

// A count or size that may be unknown. A result is unknown if an operand is, or if it overflows.
using Amount = std::optional<std::int64_t>;

inline Amount plus(Amount a, Amount b) {
  std::int64_t sum = 0;
  if (!a || !b || __builtin_add_overflow(*a, *b, &sum)) return std::nullopt;
  return sum;
}

inline Amount times(Amount a, Amount b) {
  std::int64_t product = 0;
  if (!a || !b || __builtin_mul_overflow(*a, *b, &product)) return std::nullopt;
  return product;
}

// Gives the largest int64 on overflow. Use it for lower bounds and file sizes.
inline std::int64_t saturating_plus(std::int64_t a, std::int64_t b) {
  return plus(a, b).value_or(std::numeric_limits<std::int64_t>::max());
}

}  // namespace ckptdb
