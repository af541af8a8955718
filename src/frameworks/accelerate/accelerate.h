#pragma once

#include "frameworks/framework.h"

namespace ckptdb::frameworks {

// FSDP as Accelerate saves it, on its own or within a Trainer's step.
const Framework& accelerate();

}  // namespace ckptdb::frameworks
