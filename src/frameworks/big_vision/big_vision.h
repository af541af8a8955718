#pragma once

#include "frameworks/framework.h"

namespace ckptdb::frameworks {

// big_vision, which writes a bare tree into `checkpoint.bv-000001000` and then names it in `checkpoint.bv-LAST`.
const Framework& big_vision();

}  // namespace ckptdb::frameworks
