#pragma once

#include <memory>
#include <vector>

#include "formats/format.h"

namespace ckptdb::formats {

// Every format that ckptdb reads, in the order in which they may claim items.
std::vector<std::unique_ptr<Format>> make_formats();

}  // namespace ckptdb::formats
