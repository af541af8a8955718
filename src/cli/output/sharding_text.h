#pragma once

#include <string>
#include <vector>

#include "analysis/inspect/contents.h"

namespace ckptdb::cli {

// `["data",null]` as `[data,-]`. Empty for a tensor that is not split.
std::string partition_text(const analysis::LeafRow& leaf);

// The distinct meshes, as `data=2 × model=4`, with commas between.
std::string meshes_text(const std::vector<analysis::LeafRow>& leaves);

}  // namespace ckptdb::cli
