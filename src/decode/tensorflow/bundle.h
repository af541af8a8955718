#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "decode/tensorflow/checksum.h"
#include "model/tree.h"
#include "util/arena.h"
#include "util/result.h"

// A bundle is `PREFIX.index`, which says where each tensor lies in the shards `PREFIX.data-00000-of-00001` and so on.
namespace ckptdb::tensorflow {

// The stored bytes of a tensor, or of one box of a partitioned tensor.
struct Slice {
  std::int64_t shard = 0;
  std::int64_t offset = 0;
  std::int64_t bytes = 0;
  std::uint32_t masked_crc = 0;
  std::uint32_t tensor = 0;  // A position in Bundle::tensors.
  model::Shape origin;
  model::Shape extents;

  [[nodiscard]] std::int64_t end() const { return offset + bytes; }
};

struct Tensor {
  std::string_view key;
  model::Text dtype;  // NumPy's name. Strings, variants and types that we do not know have none.
  Layout layout = Layout::plain;
  model::Shape shape;
  std::int64_t stored_elements = 0;  // A process may save only its own slices of a tensor.
  std::int64_t stored_bytes = 0;

  [[nodiscard]] bool is_whole() const { return stored_elements == model::element_count(shape); }
};

struct Bundle {
  std::int64_t shard_count = 0;
  std::vector<Tensor> tensors;  // Sorted by key.
  std::vector<Slice> slices;    // Sorted by shard and offset. No two overlap.
  Arena text;

  // A position in `tensors`.
  [[nodiscard]] std::optional<std::size_t> find(std::string_view key) const;
};

Result<Bundle> read_bundle(std::string_view index);

}  // namespace ckptdb::tensorflow
