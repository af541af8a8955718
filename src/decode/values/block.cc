#include "decode/values/block.h"

#include <algorithm>

namespace ckptdb::values {

void Block::simplify() {
  std::vector<Axis> joined;
  for (const Axis& axis : axes) {
    if (axis.stored == 1 && axis.used == 1) continue;
    if (!joined.empty() && axis.used == axis.stored && joined.back().stride == axis.stride * axis.stored) {
      joined.back() = {joined.back().stored * axis.stored, joined.back().used * axis.stored, axis.stride};
    } else {
      joined.push_back(axis);
    }
  }
  if (joined.empty()) joined.push_back({1, 1, 1});
  axes = std::move(joined);
}

Extents strides_of(std::span<const std::int64_t> shape) {
  Extents strides(shape.size(), 1);
  for (std::size_t i = shape.size(); i > 1; --i) strides[i - 2] = strides[i - 1] * shape[i - 1];
  return strides;
}

Block box_of(std::span<const std::int64_t> shape, std::span<const std::int64_t> origin,
             std::span<const std::int64_t> extents, std::span<const std::int64_t> order) {
  const Extents strides = strides_of(shape);
  Block block;
  for (std::size_t i = 0; i < shape.size(); ++i) {
    const std::size_t dimension = order.empty() ? i : order[i];
    const std::int64_t used = std::clamp<std::int64_t>(shape[dimension] - origin[dimension], 0, extents[dimension]);
    block.axes.push_back({extents[dimension], used, strides[dimension]});
    if (used > 0) block.start += origin[dimension] * strides[dimension];
  }
  return block;
}

}  // namespace ckptdb::values
