#pragma once

#include <span>
#include <string>
#include <string_view>

#include "frameworks/save.h"

namespace ckptdb::frameworks {

// The file at `list` says that the item at `item` has arrays of these paths. One that it lacks is damage. Call it after
// the items are read.
void require_listed_arrays(std::span<const std::string_view> paths, const std::string& list, std::string_view item,
                           Save& save);

}  // namespace ckptdb::frameworks
