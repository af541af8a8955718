#pragma once

#include "frameworks/framework.h"

namespace ckptdb::frameworks {

// Megatron-LM, which writes `iter_0001000` with a directory for each rank, or with distributed checkpoint files.
const Framework& megatron();

}  // namespace ckptdb::frameworks
