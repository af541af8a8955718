#pragma once

#include <memory>
#include <vector>

#include "formats/format.h"

namespace ckptdb::formats {

// Every format that ckptdb reads, set up with one root's options, in the order in which they may claim items.
std::vector<std::unique_ptr<Format>> make_formats(const model::RootOptions& options);

}  // namespace ckptdb::formats
