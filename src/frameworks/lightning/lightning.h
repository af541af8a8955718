#pragma once

#include "frameworks/framework.h"

namespace ckptdb::frameworks {

// PyTorch Lightning, whose `.ckpt` is a file of `torch.save` or, when it is sharded, a directory.
const Framework& lightning();

}  // namespace ckptdb::frameworks
