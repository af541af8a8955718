#pragma once

#include <memory>

#include "formats/format.h"

namespace ckptdb::dcp {

// Directories of `torch.distributed.checkpoint`: `.metadata` and the `.distcp` files that it refers to.
std::unique_ptr<formats::Format> make_format();

}  // namespace ckptdb::dcp
