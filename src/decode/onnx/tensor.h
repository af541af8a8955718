#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string_view>

#include "model/tree.h"
#include "util/arena.h"
#include "util/protobuf_file.h"

// ONNX's TensorProto.
namespace ckptdb::onnx {

struct ElementType {
  std::string_view name;  // NumPy's.
  int bits;
  int field;  // The field that holds the elements where they are not raw bytes.

  [[nodiscard]] bool is_real() const { return name.starts_with("float") || name == "bfloat16"; }
  [[nodiscard]] bool is_complex() const { return name.starts_with("complex"); }
};

struct Tensor {
  std::string_view name;
  const ElementType* type = nullptr;  // Null for strings, and for a type that we do not know.
  bool is_text = false;
  model::Shape shape;
  model::Text external_file;  // A path from the model's directory. If there is none, `data` is in the model's file.
  protobuf::Range data;       // The little-endian elements, or the tensor's whole message if `is_in_fields`.
  bool is_in_fields = false;  // The elements are varints, or are spread over several fields.
  std::int64_t stored_bytes = 0;

  // Whether `data` holds the elements as NumPy would.
  [[nodiscard]] bool is_plain() const { return !is_in_fields && type != nullptr && type->bits >= 8; }
};

// Steps over the elements. The tensor's views point into `text`.
Result<Tensor> read_tensor(RangedReader& file, protobuf::Range message, Arena& text);

// Gives the elements of a tensor with a known type as NumPy would hold them, for as long as `consume` returns true.
// `file` is the one that holds the tensor's data.
Result<> decode_elements(RangedReader& file, const Tensor& tensor,
                         const std::function<bool(std::string_view)>& consume);

}  // namespace ckptdb::onnx
