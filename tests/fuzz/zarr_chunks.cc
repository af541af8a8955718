// The first line is an array's metadata, and the rest is its first chunk. It is decoded twice, cut in different places.
#include <algorithm>
#include <cstdlib>

#include "decode/zarr/chunk_reader.h"
#include "model/tree.h"

namespace ckptdb {
namespace {

// The digest of the part of the array that the chunk covers. None if the chunk does not decode.
std::optional<std::uint64_t> decode(const zarr::Metadata& metadata, const zarr::Codecs& codecs, std::string_view chunk,
                                    std::int64_t piece_bytes) {
  values::Extents shape;
  for (std::size_t i = 0; i < metadata.shape.size(); ++i)
    shape.push_back(std::min(metadata.shape[i], metadata.chunk_shape[i]));
  values::Tensor tensor({*metadata.dtype, shape}, {.sample_size = 4, .sketch_size = 16});
  const zarr::Destination destination{&tensor, zarr::fill_value_of(metadata)};
  const auto read = [&](std::int64_t offset, std::int64_t length) -> Result<std::string_view> {
    if (offset < 0 || length < 1 || length > std::ssize(chunk) - offset) std::abort();
    return chunk.substr(offset, std::min(length, piece_bytes));
  };
  zarr::ChunkReader reader;
  const std::int64_t parts = zarr::part_count(codecs, std::ssize(chunk), 16 * piece_bytes);
  for (std::int64_t part = 0; part < parts; ++part) {
    if (!reader.decode(codecs, {std::ssize(chunk), &destination, values::Extents(shape.size()), {part, parts}}, read))
      return std::nullopt;
  }
  // What decodes covers the tensor exactly once.
  return tensor.summary().value().digest;
}

}  // namespace
}  // namespace ckptdb

extern "C" int LLVMFuzzerTestOneInput(const char* data, std::size_t size) {
  using namespace ckptdb;
  const std::string_view input(data, size);
  const std::size_t end = input.find('\n');
  if (end == std::string_view::npos) return 0;
  const std::string_view json = input.substr(0, end);
  const auto version = contains(json, "chunk_grid") ? zarr::Version::v3 : zarr::Version::v2;
  const auto metadata = zarr::parse_metadata(json, version).value_or(nullptr);
  // A larger chunk would only be slow.
  if (!metadata || metadata->chunk_count == 0 ||
      model::element_count(metadata->chunk_shape).value_or(INT64_MAX) > 65536)
    return 0;
  const Result<zarr::Codecs> codecs = zarr::codecs_of(*metadata);
  if (!codecs || values::element_of(metadata->dtype.value_or("")).encoding == values::Encoding::opaque) return 0;
  const std::optional<std::uint64_t> whole = decode(*metadata, *codecs, input.substr(end + 1), 1 << 20);
  const std::optional<std::uint64_t> cut = decode(*metadata, *codecs, input.substr(end + 1), 7);
  if (whole && cut && whole != cut) std::abort();
  return 0;
}
