#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "model/tree.h"
#include "util/ranged_reader.h"

// The header of a safetensors file: its length, and then JSON that says where each tensor lies.
namespace ckptdb::safetensors {

// The library refuses a longer one too.
constexpr std::int64_t kMostHeaderBytes = 100'000'000;

struct Tensor {
  std::string_view name;
  model::Text dtype;       // NumPy's name. It is unknown for a type that was added after this release.
  bool is_packed = false;  // Its elements are not known to be whole bytes.
  model::Shape shape;
  std::int64_t offset = 0;  // In the file.
  std::int64_t bytes = 0;
};

struct Header {
  std::vector<Tensor> tensors;          // In the order of their data, which has no gaps.
  std::int64_t file_bytes = 0;          // The size of the whole file.
  std::optional<std::string> metadata;  // Redacted JSON, if it says more than which library wrote the file.
  Arena text;                           // Owns what the views point to.
};

bool starts_like_header(std::string_view head);

// The header's JSON, which follows its length.
Result<Buffer> read_header_text(RangedReader& file);

// These do not ask whether the file holds the tensors' data.
Result<Header> parse_header(const Buffer& text);
Result<Header> read_header(RangedReader& file);

}  // namespace ckptdb::safetensors
