#pragma once

#include "frameworks/framework.h"

namespace ckptdb::frameworks {

// The EasyDeL trainers, which write their items into `run-N` and then commit them with `metadata.json`.
const Framework& easydel();

}  // namespace ckptdb::frameworks
