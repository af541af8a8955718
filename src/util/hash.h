#pragma once

#include <bit>
#include <compare>
#include <cstdint>
#include <cstring>
#include <string>
#include <string_view>
#include <utility>

namespace ckptdb {

// XXH3: the same on every machine and in every release, and not cryptographic.
struct Hash {
  std::uint64_t low = 0;
  std::uint64_t high = 0;

  // A sum of hashes identifies a collection, whatever the order of its members.
  Hash& operator+=(const Hash& other) {
    low += other.low;
    high += other.high;
    return *this;
  }
  auto operator<=>(const Hash&) const = default;
};

struct HashOfHash {
  std::size_t operator()(const Hash& hash) const noexcept { return hash.low; }
};

Hash hash_of(std::string_view bytes);

// Returns the sixteen hex digits that users see.
std::string short_hex(const Hash& hash);

// Hashes a sequence of fields, so that ("ab", "c") and ("a", "bc") differ.
class Hasher {
 public:
  Hasher& add(std::uint64_t number) {
    if constexpr (std::endian::native == std::endian::big) number = __builtin_bswap64(number);
    std::memcpy(extend(sizeof number), &number, sizeof number);
    return *this;
  }
  Hasher& add(std::string_view text) {
    add(text.size());
    text.copy(extend(text.size()), text.size());
    return *this;
  }
  Hasher& add(const Hash& hash) { return add(hash.low).add(hash.high); }

  // Returns the hash, and starts a new sequence.
  Hash finish() { return hash_of({fields_.data(), std::exchange(length_, 0)}); }

 private:
  [[gnu::always_inline]] char* extend(std::size_t count) {
    length_ += count;
    if (length_ > fields_.size()) [[unlikely]]
      grow();
    return &fields_[length_ - count];
  }
  void grow();

  std::string fields_;
  std::size_t length_ = 0;
};

}  // namespace ckptdb
