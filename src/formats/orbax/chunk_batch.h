#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "decode/zarr/chunk_reader.h"
#include "formats/data_check.h"

namespace ckptdb::orbax {

// How the chunks of one array are decoded, and where their elements go.
struct ArrayDecoding {
  std::shared_ptr<const zarr::Codecs> codecs;
  std::optional<zarr::Destination> destination;  // None to discard them.
};

struct StoredChunk {
  std::string key;
  std::shared_ptr<const ArrayDecoding> array;
  values::Extents origin;               // Empty if its elements are discarded.
  std::optional<storage::File> file{};  // None if it is inline.
  std::int64_t offset = 0;
  std::int64_t length = 0;
  std::string inline_bytes{};
  zarr::Part part{};
};

// Reads and decodes chunks of the item at `item`. Small ones that lie side by side cost one read.
void read_batch(std::vector<StoredChunk> chunks, const std::string& item, formats::DataCheck& check);

}  // namespace ckptdb::orbax
