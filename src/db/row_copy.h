#pragma once

#include <map>
#include <string>
#include <string_view>

#include "db/sqlite.h"

// SQL that copies rows from the database attached as `shard`. It names only the columns that change on the way, so
// that a table can gain or lose others.
namespace ckptdb::db {

// `INTO table (...) SELECT ...`, to go between INSERT and FROM. The shard's row is `s`; `changed` maps a column to the
// expression that it gets instead.
std::string into_select(Connection& index, std::string_view table, const std::map<std::string, std::string>& changed);

// `a = excluded.a, ...` for the columns of an upsert that take the new row's value.
std::string take_new_values(Connection& index, std::string_view table, std::initializer_list<std::string_view> except);

}  // namespace ckptdb::db
