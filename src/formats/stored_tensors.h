#pragma once

#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "formats/value_sink.h"
#include "model/tree.h"

// Reads values for a format that only has to say where each tensor's bytes lie.
namespace ckptdb::formats {

// Where one tensor lies in a file. The views need only outlive the call to read_tensors().
struct StoredTensor {
  // The part of a tensor that is stored in one place, if it is stored in several.
  struct Box {
    model::Shape origin;
    model::Shape extents;
  };

  // Elements that follow one another in C order.
  struct Run {
    std::int64_t first;
    std::int64_t count;
  };

  // A raw deflate stream, as in a zip member.
  struct Deflated {
    std::int64_t offset;
    std::int64_t length;
  };

  std::span<const std::string_view> keys;  // `keys`, `dtype` and `shape` match the tensor's RawLeaf.
  std::string_view dtype;
  model::Shape shape;
  std::int64_t offset = 0;  // Of the first element: in the file, or in what `deflated` inflates to.
  model::Shape strides{};   // In elements, and none negative. Empty for C order.
  bool is_big_endian = false;
  Amount packed_bytes{};     // The length of a tensor whose elements cannot be decoded. It gets only a digest.
  std::optional<Box> box{};  // If set, `offset` and `strides` describe this part.
  std::optional<Deflated> deflated{};
  std::optional<Run> run{};  // If set, only these elements lie at `offset`.
  std::uint32_t crc = 0;     // If not 0, the CRC-32 of the tensor's bytes, which must have no gaps.
};

// Hands the reading to other threads, and may return before they finish. Small neighbours cost one read, and large
// tensors are split among threads. Bytes outside the file are reported as an error. If the sink wants a sample, this
// call reads one part in `calls` of it.
void read_tensors(const storage::File& file, std::vector<StoredTensor> tensors, ValueSink& sink, std::size_t calls = 1);

// For a tensor whose bytes are in memory, such as a Python number. The bytes are in C order and little-endian.
void add_tensor(std::span<const std::string_view> keys, std::string_view dtype, model::Shape shape,
                std::string_view bytes, ValueSink& sink);

}  // namespace ckptdb::formats
