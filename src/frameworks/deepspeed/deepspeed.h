#pragma once

#include "frameworks/framework.h"

namespace ckptdb::frameworks {

// DeepSpeed, which writes a directory for each step with files for each rank.
const Framework& deepspeed();

}  // namespace ckptdb::frameworks
