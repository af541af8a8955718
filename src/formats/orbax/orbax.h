#pragma once

#include <memory>

#include "formats/format.h"

namespace ckptdb::orbax {

// Orbax's PyTree directories, of any version, and a lone `_METADATA` file.
std::unique_ptr<formats::Format> make_format();

}  // namespace ckptdb::orbax
