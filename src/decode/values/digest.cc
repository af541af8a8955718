#include "decode/values/digest.h"

#include <algorithm>

#include "decode/values/kernel.h"

namespace ckptdb::values {
namespace {

constexpr ColumnKeys column_keys(std::size_t lane) {
  ColumnKeys keys{};
  for (std::size_t column = 0; column < kWordsPerRow; ++column) {
    keys.of_column[column] = static_cast<std::uint32_t>(mix(4 * column + lane) >> 32U) | 1U;
  }
  return keys;
}

}  // namespace

constinit const std::array<ColumnKeys, 2> kColumnKeys = {column_keys(0), column_keys(1)};

void DigestSums::add_within_word(std::uint64_t offset, std::string_view bytes) {
  std::uint64_t word = 0;
  for (std::size_t i = 0; i < bytes.size(); ++i) {
    word |= std::uint64_t{static_cast<unsigned char>(bytes[i])} << 8 * (offset % 4 + i);
  }
  for (std::size_t lane = 0; lane < sums_.size(); ++lane) {
    sums_[lane] +=
        word * kColumnKeys[lane].of_column[offset / 4 % kWordsPerRow] * row_weight(offset / 4 / kWordsPerRow, lane);
  }
}

void DigestSums::add(std::uint64_t offset, std::string_view bytes) {
  if (offset % 4 != 0 || bytes.size() <= 4) {
    const std::size_t head = std::min<std::size_t>(4 - offset % 4, bytes.size());
    add_within_word(offset, bytes.substr(0, head));
    bytes.remove_prefix(head);
    offset += head;
  }
  const std::size_t words = bytes.size() / 4;
  if (words > 0) best_kernel().add_words(bytes.data(), bytes.size() / 4, offset / 4, sums_);
  if (bytes.size() % 4 != 0) add_within_word(offset + 4 * words, bytes.substr(4 * words));
}

void DigestSums::add(const DigestSums& other) {
  for (std::size_t lane = 0; lane < sums_.size(); ++lane) sums_[lane] += other.sums_[lane];
}

std::uint64_t DigestSums::finish(std::string_view dtype, std::span<const std::int64_t> shape,
                                 std::uint64_t bytes) const {
  std::uint64_t digest = 0;
  const auto absorb = [&](std::uint64_t number) { digest = mix(digest ^ number); };
  absorb(dtype.size());
  for (const char letter : dtype) absorb(static_cast<unsigned char>(letter));
  absorb(shape.size());
  for (const std::int64_t extent : shape) absorb(extent);
  for (const std::uint64_t number : {bytes, sums_[0], sums_[1]}) absorb(number);
  return digest;
}

}  // namespace ckptdb::values
