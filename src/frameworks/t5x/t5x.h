#pragma once

#include "frameworks/framework.h"

namespace ckptdb::frameworks {

// The checkpointer of T5X, which writes `checkpoint_N.tmp-TIME` and renames it to its step.
const Framework& t5x();

}  // namespace ckptdb::frameworks
