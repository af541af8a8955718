#pragma once

#include "frameworks/framework.h"

namespace ckptdb::frameworks {

// `flax.training.checkpoints`, which writes `checkpoint_tmp` and renames it to its step.
const Framework& flax();

}  // namespace ckptdb::frameworks
