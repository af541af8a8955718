#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "decode/zarr/codecs.h"
#include "formats/data_check.h"

namespace ckptdb::orbax {

struct StoredChunk {
  std::string key;
  std::shared_ptr<const zarr::Codecs> codecs;
  std::optional<storage::File> file;  // None if it is inline.
  std::int64_t offset;
  std::int64_t length;
  std::string inline_bytes{};
};

// Reads and decodes chunks of the item at `item`. Small ones that lie side by side cost one read.
void check_batch(std::vector<StoredChunk> chunks, const std::string& item, formats::DataCheck& check);

}  // namespace ckptdb::orbax
