#pragma once

#include <compare>
#include <cstdint>
#include <string>
#include <string_view>

namespace ckptdb {

// XXH3: the same on every machine and in every release, and not cryptographic.
struct Hash {
  std::uint64_t low = 0;
  std::uint64_t high = 0;

  // A sum identifies a multiset, whatever the order of its members.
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

// Sixteen hex digits: what users see.
std::string short_hex(const Hash& hash);

// Hashes a sequence of fields, so that ("ab", "c") and ("a", "bc") differ.
class Hasher {
 public:
  Hasher& add(std::uint64_t number) {
    char bytes[sizeof number];
    for (std::size_t i = 0; i < sizeof number; ++i) bytes[i] = static_cast<char>(number >> (8 * i));
    fields_.append(bytes, sizeof bytes);
    return *this;
  }
  Hasher& add(std::string_view text) {
    add(text.size());
    fields_ += text;
    return *this;
  }
  Hasher& add(const Hash& hash) { return add(hash.low).add(hash.high); }

  // Returns the hash, and starts a new sequence.
  Hash finish() {
    const Hash hash = hash_of(fields_);
    fields_.clear();
    return hash;
  }

 private:
  std::string fields_;
};

}  // namespace ckptdb
