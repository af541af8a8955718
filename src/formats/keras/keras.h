#pragma once

#include <memory>

#include "formats/format.h"

// Keras's files: `.keras`, `.weights.h5`, legacy `.h5`, and weights in shards.
namespace ckptdb::keras {

std::unique_ptr<formats::Format> make_format();

}  // namespace ckptdb::keras
