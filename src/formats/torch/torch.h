#pragma once

#include <memory>

#include "formats/format.h"

namespace ckptdb::torch {

// Files of `torch.save`, in the zip or the legacy form, alone or as the shards of a model.
std::unique_ptr<formats::Format> make_format();

}  // namespace ckptdb::torch
