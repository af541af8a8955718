#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace ckptdb::values {

using Extents = std::vector<std::int64_t>;

// Says where in a tensor each of a sequence of stored elements belongs. A position counts elements in C order.
struct Block {
  struct Axis {
    std::int64_t stored;  // Entries along it in the sequence.
    std::int64_t used;    // The first so many are in the tensor. The rest is padding.
    std::int64_t stride;  // From one entry's position to the next one's.
  };

  std::int64_t start = 0;  // The first element's position.
  std::vector<Axis> axes;  // The last varies fastest.
  bool is_big_endian = false;

  // Joins the axes that can be walked as one. It leaves at least one.
  void simplify();
};

// The strides of a tensor in C order.
Extents strides_of(std::span<const std::int64_t> shape);

// A box of a tensor, which may reach past the tensor's edges. `order` lists the dimensions as stored, slowest first.
// It is empty for C order.
Block box_of(std::span<const std::int64_t> shape, std::span<const std::int64_t> origin,
             std::span<const std::int64_t> extents, std::span<const std::int64_t> order = {});

}  // namespace ckptdb::values
