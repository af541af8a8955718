#pragma once

#include "db/sqlite.h"
#include "model/checkpoint.h"

namespace ckptdb::db {

void add_item(Connection& index, std::int64_t checkpoint_id, const model::Item& item);

}  // namespace ckptdb::db
