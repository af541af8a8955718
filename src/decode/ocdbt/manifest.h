#pragma once

#include <optional>

#include "decode/ocdbt/columns.h"

namespace ckptdb::ocdbt {

struct Root {
  FilePath file;
  NodeReference node;
  std::uint8_t height;
};

struct Manifest {
  bool is_numbered = false;  // The versions are in `manifest.<16 hex digits>` instead.
  std::uint64_t generation = 0;
  std::optional<Root> root;  // Of the newest version. None if it has no keys.
};

// `bytes` is the whole file.
Result<Manifest> decode_manifest(std::string_view bytes);

}  // namespace ckptdb::ocdbt
