#include "decode/ocdbt/key_coder.h"

#include <algorithm>

namespace ckptdb::ocdbt {
namespace {

void append_varint(std::string& out, std::uint64_t number) {
  for (; number >= 0x80; number >>= 7U) out += static_cast<char>(number | 0x80U);
  out += static_cast<char>(number);
}

}  // namespace

bool KeyCoder::add(std::string_view key) {
  if (count_ > 0 && key <= last_) return false;
  const std::string_view suffix(std::ranges::mismatch(key, last_).in1, key.end());
  if (count_++ > 0) append_varint(shared_lengths_, key.size() - suffix.size());
  append_varint(suffix_lengths_, suffix.size());
  suffixes_ += suffix;
  last_ = key;
  return true;
}

std::string KeyCoder::finish() const {
  std::string coded;
  append_varint(coded, count_);
  return coded + shared_lengths_ + suffix_lengths_ + suffixes_;
}

}  // namespace ckptdb::ocdbt
