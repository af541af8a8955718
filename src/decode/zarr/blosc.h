#pragma once

#include "decode/zarr/decoders.h"

namespace ckptdb::zarr {

// Whether c-blosc is installed. It is loaded on first use, since few checkpoints need it and loading slows each start.
bool has_blosc();

// Decodes one block at a time, so a large chunk needs little memory.
std::unique_ptr<Decoder> make_blosc_decoder(std::unique_ptr<Decoder> next);

}  // namespace ckptdb::zarr
