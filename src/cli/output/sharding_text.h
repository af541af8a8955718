#pragma once

#include <string>
#include <vector>

#include "analysis/inspect/contents.h"

namespace ckptdb::cli {

// Formats `["data",null]` as `[data,-]`. Returns an empty string for a tensor that is not split.
std::string partition_text(const analysis::LeafRow& leaf);

// Lists the distinct meshes, each in the form `data=2 × model=4`.
std::string meshes_text(const std::vector<analysis::LeafRow>& leaves);

}  // namespace ckptdb::cli
