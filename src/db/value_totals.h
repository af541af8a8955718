#pragma once

#include <cstdint>

#include "db/sqlite.h"

namespace ckptdb::db {

// Works out a checkpoint's totals and faults from its stored values, and marks its run as stale.
void refresh_value_totals(Connection& index, std::int64_t checkpoint_id);

// A scan that reads a checkpoint again replaces its items, which unlinks their values. This links the values to the
// new items if the files are as they were, and deletes them if the files were rewritten or are gone. While an item
// cannot be read whole, its values are kept and not shown.
void relink_values(Connection& index);

}  // namespace ckptdb::db
