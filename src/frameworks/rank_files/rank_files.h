#pragma once

#include "frameworks/framework.h"

namespace ckptdb::frameworks {

// A model in one file for each rank, as verl, Llama's releases and training loops of one's own save it.
const Framework& rank_files();

}  // namespace ckptdb::frameworks
