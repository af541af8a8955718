#pragma once

#include <cstdint>
#include <optional>
#include <set>
#include <string_view>
#include <unordered_map>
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
  std::int64_t covered_elements = 0;  // By its chunks. Several ranks may list one chunk, which counts once.
  Amount stored_bytes = 0;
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

struct DataFile {
  std::string_view path;  // From the checkpoint.
  std::int64_t end = 0;   // Where its last piece ends.
};

struct Metadata {
  std::vector<Tensor> tensors;
  std::vector<DataFile> files;
  std::vector<Piece> pieces;  // Empty unless they were asked for.
  pickle::FileImports imports;
  Arena text;  // These two own what the views point to.
  Arena origins;
};

// docs/limits.md lists this for users.
constexpr std::int64_t kMostMetadataBytes = std::int64_t{8} << 30;

// Whether the first bytes of a file name the class that it should hold.
bool starts_like_metadata(std::string_view head);

// Thousands of ranks make millions of chunks and pieces, so those are summed up while the pickle is read.
class MetadataReader {
 public:
  enum class Pieces : std::uint8_t { sum_up, keep };
  explicit MetadataReader(Pieces pieces) : keeps_pieces_(pieces == Pieces::keep) {}

  // Each rank may have written a file of its own.
  Result<> add(RangedReader& file);

  // After an error, the result has what could be read.
  Metadata finish() &&;

 private:
  struct Chunk {
    std::uint64_t origin;  // A hash.
    std::int64_t elements;
  };
  class Places;

  [[nodiscard]] Result<> within_limits() const;
  Result<> add_root(pickle::Value root, Places& places);
  Result<> add_entry(pickle::Value key, pickle::Value entry, Places& places, std::set<std::uint32_t>& need_pieces);
  void add_places(Places& places, std::set<std::uint32_t>& need_pieces);
  void name_slots();

  bool keeps_pieces_;
  Metadata metadata_;
  std::vector<std::vector<Chunk>> chunks_;  // For each tensor.
  std::size_t chunk_count_ = 0;
  std::unordered_map<std::string_view, std::uint32_t> tensors_;
  std::unordered_map<std::string_view, std::uint32_t> files_;
  std::set<std::string_view> optimizers_;  // The prefixes of their keys.
};

}  // namespace ckptdb::dcp
