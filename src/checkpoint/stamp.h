#pragma once

#include "formats/format.h"

namespace ckptdb::checkpoint {

// A hash of the names, sizes and modification times of an item's files, and in a bucket of their versions. Unlike a
// fingerprint, it changes only when they are written. Indexes store it, so what goes into it must never change.
std::int64_t stamp_of(const formats::ItemPlace& place);

}  // namespace ckptdb::checkpoint
