#pragma once

#include "decode/onnx/model.h"
#include "formats/tensor_file.h"

namespace ckptdb::onnx {

// Lists a model's tensors with their roles. The leaves point into the model.
formats::FileLeaves leaves_of(const Model& model);

}  // namespace ckptdb::onnx
