#pragma once

#include <memory>

#include "formats/format.h"

namespace ckptdb::pickle {

// Plain pickles of NumPy or JAX arrays, as Brax and Haiku users write them.
std::unique_ptr<formats::Format> make_format();

}  // namespace ckptdb::pickle
