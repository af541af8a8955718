#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>

// The digest of a tensor, as docs/values.md specifies it. Indexes store it, so none of this may ever change.
namespace ckptdb::values {

// The output function of SplitMix64.
constexpr std::uint64_t mix(std::uint64_t x) {
  x = (x + 1) * 0x9e3779b97f4a7c15;
  x = (x ^ x >> 30U) * 0xbf58476d1ce4e5b9;
  x = (x ^ x >> 27U) * 0x94d049bb133111eb;
  return x ^ x >> 31U;
}

// A tensor's bytes are taken as 32-bit words, in rows of this many. Each word is multiplied by the key of its column
// and the weight of its row. There are two such sums, with keys and weights of their own.
constexpr std::size_t kWordsPerRow = 1024;

using Sums = std::array<std::uint64_t, 2>;

struct alignas(64) ColumnKeys {
  std::array<std::uint32_t, kWordsPerRow> of_column;
};
extern const std::array<ColumnKeys, 2> kColumnKeys;

constexpr std::uint64_t row_weight(std::uint64_t row, std::size_t lane) { return mix(4 * row + 2 + lane) | 1U; }

// The sums are linear in the bytes, so these may come in any order and be cut anywhere.
class DigestSums {
 public:
  // `offset` is where the bytes lie in the whole tensor, in C order.
  void add(std::uint64_t offset, std::string_view bytes);

  void add(const DigestSums& other);

  [[nodiscard]] std::uint64_t finish(std::string_view dtype, std::span<const std::int64_t> shape,
                                     std::uint64_t bytes) const;

 private:
  void add_within_word(std::uint64_t offset, std::string_view bytes);

  Sums sums_{};
};

}  // namespace ckptdb::values
