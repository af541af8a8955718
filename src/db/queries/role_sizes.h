#pragma once

#include <cstdint>
#include <map>
#include <string>

#include "db/sqlite.h"

namespace ckptdb::db {

// The compressed size of an item's tensors, for each role that has any. The item's own `stored_bytes` must be known.
std::map<std::string, std::int64_t> stored_bytes_by_role(Connection& index, std::int64_t item_id);

}  // namespace ckptdb::db
