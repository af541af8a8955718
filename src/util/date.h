#pragma once

#include <cstdint>
#include <string>

namespace ckptdb {

// Writes a Unix time like `2026-04-12 02:17 UTC`. A message that is stored needs this, since an age would go stale.
std::string utc_minute(std::int64_t time);

}  // namespace ckptdb
