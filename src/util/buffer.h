#pragma once

#include <cstdlib>
#include <cstring>
#include <memory>
#include <new>
#include <span>
#include <string_view>

#include "util/huge_pages.h"
#include "util/memory_gate.h"

namespace ckptdb {

// Bytes read or decoded from storage. They start uninitialised, pass the MemoryGate, and are followed by the padding
// that lets simdjson parse them in place.
class Buffer {
 public:
  static constexpr std::size_t kPadding = 64;

  Buffer() = default;
  explicit Buffer(std::size_t size) { resize(size); }
  explicit Buffer(std::string_view bytes) : Buffer(bytes.size()) { bytes.copy(data_.get(), bytes.size()); }

  // Keeps the content that still fits.
  void resize(std::size_t size) {
    if (!data_ || size > size_) {
      MemoryGate::admit(size);
      void* grown = std::realloc(data_.get(), size + kPadding);
      if (grown == nullptr) throw std::bad_alloc();
      std::ignore = data_.release();
      data_.reset(static_cast<char*>(grown));
      prefer_huge_pages(grown, size);
    }
    size_ = size;
    std::memset(data_.get() + size, 0, kPadding);
  }

  [[nodiscard]] std::size_t size() const { return size_; }
  [[nodiscard]] std::span<char> span() { return {data_.get(), size_}; }
  [[nodiscard]] std::string_view view() const { return {data_.get(), size_}; }

 private:
  struct Free {
    void operator()(char* data) const { std::free(data); }
  };
  std::unique_ptr<char, Free> data_;
  std::size_t size_ = 0;
};

}  // namespace ckptdb
