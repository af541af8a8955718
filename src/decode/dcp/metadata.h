#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <unordered_set>
#include <vector>

#include "decode/pickle/imports.h"
#include "model/tree.h"
#include "util/ranged_reader.h"

// The `.metadata` file of `torch.distributed.checkpoint`, which is one pickle of dataclasses.
namespace ckptdb::dcp {

struct Tensor {
  std::string_view name;
  model::Text dtype;
  model::Shape shape;  // The global one.
  // These are set for a slot of an optimizer, whose key holds the name of its weight.
  model::Text weight_name{};
  model::Text slot{};
  std::int64_t covered_elements =
      0;  // The elements of its chunks. Several ranks may list one chunk, which counts once.
};

// A chunk of a tensor, or a plain value. It is a whole file of `torch.save`, lying within a data file.
struct Piece {
  std::optional<std::uint32_t> tensor;  // Into Metadata::tensors.
  model::Shape origin;                  // Where in the tensor the chunk starts.
  std::uint32_t file = 0;               // Into Metadata::files.
  std::int64_t offset = 0;
  std::int64_t length = 0;
  bool is_transformed = false;  // It is compressed or otherwise encoded.
};

struct Metadata {
  std::vector<Tensor> tensors;
  std::vector<Piece> pieces;
  std::vector<std::string_view> files;       // Paths from the checkpoint.
  std::unordered_set<std::uint64_t> chunks;  // A hash of each chunk's tensor and origin.
  pickle::FileImports imports;
  Arena text;  // Owns what the views point to.
};

// Whether the first bytes of a file name the class that it should hold.
bool starts_like_metadata(std::string_view head);

// Adds to what `metadata` has, since each rank may have written a file of its own.
Result<> read_metadata(RangedReader& file, Metadata& metadata);

}  // namespace ckptdb::dcp
