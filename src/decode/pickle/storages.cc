#include "decode/pickle/contents.h"
#include "util/text.h"

namespace ckptdb::pickle {
namespace {

constexpr std::uint32_t kNoStorage = UINT32_MAX;

// A key of up to six digits, written in the one way that Python writes that number.
std::optional<std::size_t> small_number(std::string_view key) {
  if (key.empty() || key.size() > 6 || (key.size() > 1 && key.front() == '0')) return std::nullopt;
  std::size_t number = 0;
  for (const char digit : key) {
    if (!is_digit(digit)) return std::nullopt;
    number = number * 10 + (digit - '0');
  }
  return number;
}

}  // namespace

Amount Tensor::end_byte() const {
  if (model::element_count(*shape) == 0) return 0;
  Amount last = offset;
  for (std::size_t axis = 0; axis < strides.size(); ++axis) last = plus(last, times((*shape)[axis] - 1, strides[axis]));
  return times(plus(last, 1), item_bytes);
}

std::optional<std::uint32_t> Storages::find(std::string_view key) const {
  if (const std::optional<std::size_t> number = small_number(key)) {
    if (*number >= by_number_.size() || by_number_[*number] == kNoStorage) return std::nullopt;
    return by_number_[*number];
  }
  const auto found = by_key_.find(key);
  return found != by_key_.end() ? std::optional(found->second) : std::nullopt;
}

std::uint32_t Storages::add(const Storage& storage) {
  const auto index = static_cast<std::uint32_t>(all_.size());
  all_.push_back(storage);
  if (storage.place != Storage::Place::outside) return index;
  if (const std::optional<std::size_t> number = small_number(storage.key)) {
    if (*number >= by_number_.size()) by_number_.resize(2 * *number + 64, kNoStorage);
    by_number_[*number] = index;
  } else {
    by_key_.emplace(storage.key, index);
  }
  return index;
}

}  // namespace ckptdb::pickle
