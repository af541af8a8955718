#pragma once

#include <memory>

#include "formats/format.h"

namespace ckptdb::safetensors {

// A `.safetensors` file, or a sharded set of them.
std::unique_ptr<formats::Format> make_format();

}  // namespace ckptdb::safetensors
