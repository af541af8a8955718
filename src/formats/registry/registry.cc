#include "formats/registry/registry.h"

#include "formats/flax/flax.h"
#include "formats/orbax/orbax.h"

namespace ckptdb::formats {

std::vector<std::unique_ptr<Format>> make_formats() {
  std::vector<std::unique_ptr<Format>> formats;
  formats.push_back(flax::make_format());
  formats.push_back(orbax::make_format());
  return formats;
}

}  // namespace ckptdb::formats
