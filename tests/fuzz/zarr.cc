// The first line is array metadata, and each other line a key in its store.
#include <cstdlib>

#include "decode/zarr/inventory.h"
#include "util/text.h"

extern "C" int LLVMFuzzerTestOneInput(const char* data, std::size_t size) {
  using namespace ckptdb;
  const std::vector<std::string_view> lines = split({data, size}, '\n');
  zarr::Inventory inventory;
  for (const std::string_view key : std::span(lines).subspan(1)) {
    if (const auto version = zarr::metadata_version(key)) {
      inventory.add_array(key, *version, inventory.keep_metadata(lines[0], *version).value_or(nullptr));
    } else {
      std::ignore = inventory.add_value(key, 1, true);
    }
  }
  inventory.finish();
  std::size_t chunks = 0;
  for (const zarr::Array& array : inventory.arrays()) {
    if (inventory.find(array.prefix) == nullptr) std::abort();
    chunks += array.chunk_count;
  }
  if (chunks >= lines.size()) std::abort();  // No key counts twice.
  return 0;
}
