#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "decode/onnx/tensor.h"

// An ONNX file is one ModelProto, with no magic number and no checksum.
namespace ckptdb::onnx {

// What the graph's operators take a tensor for. Of several uses, the last here counts.
enum class Use : std::uint8_t {
  unknown,
  on_scores,     // It is added to the input of a softmax, or chosen for it.
  statistic,     // The running mean or variance of a batch normalisation.
  quantisation,  // A scale or a zero point.
  weight,
};

enum class Origin : std::uint8_t {
  initializer,
  sparse_values,  // The elements of a sparse initializer that are not zero.
  constant,       // An attribute of a node, or the positions of sparse values.
};

struct GraphTensor {
  std::string_view key;  // Unique, and UTF-8. In a subgraph it starts with the node and the attribute that hold it.
  Tensor tensor;
  Origin origin;
  Use use = Use::unknown;
};

struct Model {
  std::vector<GraphTensor> tensors;  // In the file's order. Of the constants, only arrays of reals and external ones.
  std::string settings;              // A JSON object with the producer and the model's metadata.
  bool has_classical_operators = false;  // Trees and linear models keep their parameters in attributes.
  Arena text;
};

// Reads the graph, and steps over the elements of its tensors.
Result<Model> read_model(RangedReader& file);

}  // namespace ckptdb::onnx
