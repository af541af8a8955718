#pragma once

#include <span>
#include <string_view>

#include "formats/data_check.h"

namespace ckptdb::values {
class Tensor;
struct TensorType;
}  // namespace ckptdb::values

namespace ckptdb::formats {

// Where a format puts the values of one item's tensors. Any thread may call any method.
class ValueSink : public DataCheck {
 public:
  // The tensor that the blocks of a leaf go to, or null if its values are not wanted. `keys` are those of the RawLeaf.
  // Asking again for the same leaf gives the same tensor, which lasts as long as this object.
  virtual values::Tensor* tensor(std::span<const std::string_view> keys, const values::TensorType& type) = 0;
};

}  // namespace ckptdb::formats
