#pragma once

#include <memory>

#include "formats/format.h"

namespace ckptdb::flax {

// Flax's msgpack files, such as `checkpoint_100`, under any name or in shards.
std::unique_ptr<formats::Format> make_format();

}  // namespace ckptdb::flax
