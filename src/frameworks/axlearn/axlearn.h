#pragma once

#include "frameworks/framework.h"

namespace ckptdb::frameworks {

// AXLearn, which writes a bare tree into `step_00001000/gda` and then commits it with `index`.
const Framework& axlearn();

}  // namespace ckptdb::frameworks
