#pragma once

#include <cstdint>
#include <string_view>

namespace ckptdb::gguf {

// A quantised type packs the elements of each row into blocks. A plain one has blocks of one element.
struct TensorType {
  std::uint32_t id;
  std::string_view name;
  std::int64_t block_elements;
  std::int64_t block_bytes;
};

// Null for a type that was added after this release.
const TensorType* tensor_type(std::uint64_t id);

}  // namespace ckptdb::gguf
