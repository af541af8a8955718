#pragma once

#include <memory>

#include "formats/format.h"

namespace ckptdb::flax {

// Legacy Flax checkpoints: one msgpack file each, such as `checkpoint_100`.
std::unique_ptr<formats::Format> make_format();

}  // namespace ckptdb::flax
