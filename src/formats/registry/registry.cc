#include "formats/registry/registry.h"

#include "formats/equinox/equinox.h"
#include "formats/flax/flax.h"
#include "formats/gguf/gguf.h"
#include "formats/npz/npz.h"
#include "formats/orbax/orbax.h"
#include "formats/safetensors/safetensors.h"

namespace ckptdb::formats {

std::vector<std::unique_ptr<Format>> make_formats() {
  std::vector<std::unique_ptr<Format>> formats;
  formats.push_back(flax::make_format());
  formats.push_back(orbax::make_format());
  formats.push_back(safetensors::make_format());
  formats.push_back(gguf::make_format());
  formats.push_back(npz::make_format());
  formats.push_back(equinox::make_format());
  return formats;
}

}  // namespace ckptdb::formats
