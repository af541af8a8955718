#include "formats/npy_record.h"

#include <vector>

namespace ckptdb::formats {

model::RawLeaf leaf_of(const npy::Header& header, Arena& text) {
  if (header.dtype.content == npy::Content::text) return {.kind = model::LeafKind::string};
  if (header.dtype.content == npy::Content::other) return {.kind = model::LeafKind::opaque};
  return {.dtype = header.dtype.name,
          .shape = text.keep(header.shape),
          .packed_bytes = header.dtype.name ? std::nullopt : header.data_bytes};
}

StoredTensor stored_tensor_of(std::span<const std::string_view> keys, const npy::Header& header, Arena& text) {
  std::vector<std::int64_t> strides;
  if (header.is_fortran_order && header.data_bytes > 0) {
    std::int64_t stride = 1;
    for (const std::int64_t extent : header.shape) {
      strides.push_back(stride);
      stride *= extent;
    }
  }
  return {.keys = keys,
          .dtype = header.dtype.name.value_or(""),
          .shape = header.shape,
          .offset = header.data_offset,
          .strides = text.keep(strides),
          .is_big_endian = header.dtype.is_big_endian,
          .packed_bytes = header.dtype.name ? std::nullopt : header.data_bytes};
}

}  // namespace ckptdb::formats
