#pragma once

#include <bit>
#include <cstdint>
#include <span>
#include <vector>

#include "decode/pickle/document.h"

namespace ckptdb::pickle {

// The values that a pickle may refer back to, by number. Python numbers every object, so a long pickle has hundreds of
// millions. Once settled, an entry that was forgotten costs only a bit.
class Memo {
 public:
  [[nodiscard]] std::uint64_t size() const { return settled_ + recent_.size(); }
  [[nodiscard]] std::uint64_t settled() const { return settled_; }
  [[nodiscard]] std::size_t bytes() const {
    return (recent_.size() + kept_.size()) * sizeof(Ref) + pages_.size() * sizeof(Page);
  }

  void reserve(std::size_t count) { recent_.reserve(count); }
  void push(Ref value) { recent_.push_back(value); }

  // `number` must not be settled.
  void put(std::uint64_t number, Ref value) {
    if (number >= size()) recent_.resize(number + 1 - settled_, Document::kAbsent);
    recent_[number - settled_] = value;
  }

  // Absent if the entry was never put, or was forgotten.
  [[nodiscard]] Ref at(std::uint64_t number) const {
    if (number >= settled_) return number < size() ? recent_[number - settled_] : Ref{Document::kAbsent};
    const Page& page = pages_[number / kPageEntries];
    if (page.is_kept == UINT64_MAX) return kept_[page.first + number % kPageEntries];
    const std::uint64_t bit = std::uint64_t{1} << (number % kPageEntries);
    return (page.is_kept & bit) != 0 ? kept_[page.first + std::popcount(page.is_kept & (bit - 1))]
                                     : Ref{Document::kAbsent};
  }

  // The entries from `number` on, which must not be settled. To forget one, make it absent.
  [[nodiscard]] std::span<Ref> from(std::uint64_t number) { return std::span(recent_).subspan(number - settled_); }

  void settle() {
    for (const Ref value : recent_) {
      const std::uint64_t place = settled_++ % kPageEntries;
      if (place == 0) pages_.push_back({0, kept_.size()});
      if (value == Document::kAbsent) continue;
      pages_.back().is_kept |= std::uint64_t{1} << place;
      kept_.push_back(value);
    }
    recent_.clear();
  }

 private:
  static constexpr std::uint64_t kPageEntries = 64;

  struct Page {
    std::uint64_t is_kept;  // A bit for each entry.
    std::size_t first;      // Where its kept entries start.
  };

  std::uint64_t settled_ = 0;
  std::vector<Page> pages_;
  std::vector<Ref> kept_;
  std::vector<Ref> recent_;
};

}  // namespace ckptdb::pickle
