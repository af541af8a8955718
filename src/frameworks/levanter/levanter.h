#pragma once

#include "frameworks/framework.h"

namespace ckptdb::frameworks {

// Levanter, which writes a bare tree into `step-N` and then commits it with `metadata.json`.
const Framework& levanter();

}  // namespace ckptdb::frameworks
