#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "db/sqlite.h"

// What the index has at a location. "Within" includes the location itself, and "below" does not.
namespace ckptdb::db {

bool is_root(Connection& index, std::string_view location);
bool is_indexed_run(Connection& index, std::string_view location);
bool has_root_within(Connection& index, std::string_view location);
bool has_checkpoint_within(Connection& index, std::string_view location);
bool has_checkpoint_below(Connection& index, std::string_view location);

// Looks for a root, a checkpoint, a folder or a problem.
bool has_anything_within(Connection& index, std::string_view location);

// The runs are sorted by location.
std::vector<std::string> runs_below(Connection& index, std::string_view location);

}  // namespace ckptdb::db
