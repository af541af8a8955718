#include "formats/registry/registry.h"

#include "formats/dcp/dcp.h"
#include "formats/equinox/equinox.h"
#include "formats/flax/flax.h"
#include "formats/gguf/gguf.h"
#include "formats/npz/npz.h"
#include "formats/orbax/orbax.h"
#include "formats/pickle/pickle.h"
#include "formats/safetensors/safetensors.h"
#include "formats/torch/torch.h"

namespace ckptdb::formats {

std::vector<std::unique_ptr<Format>> make_formats() {
  std::vector<std::unique_ptr<Format>> formats;
  // Flax would open PyTorch's files too, since its own may have any name.
  formats.push_back(torch::make_format());
  formats.push_back(flax::make_format());
  formats.push_back(orbax::make_format());
  formats.push_back(safetensors::make_format());
  formats.push_back(gguf::make_format());
  formats.push_back(npz::make_format());
  formats.push_back(equinox::make_format());
  formats.push_back(dcp::make_format());
  formats.push_back(pickle::make_format());
  return formats;
}

}  // namespace ckptdb::formats
