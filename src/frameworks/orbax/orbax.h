#pragma once

#include "frameworks/framework.h"

namespace ckptdb::frameworks {

// Orbax's checkpointers and its CheckpointManager, of any version.
const Framework& orbax();

}  // namespace ckptdb::frameworks
