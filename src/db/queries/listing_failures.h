#pragma once

#include <cstdint>
#include <set>
#include <string>
#include <vector>

#include "db/sqlite.h"

namespace ckptdb::db {

// The parts of storage that scans could not list. Any size that covers one of them is a lower bound.
struct ListingFailures {
  std::set<std::int64_t> checkpoint_ids;
  std::vector<std::string> other_locations;  // These belong to no checkpoint or run.
};

ListingFailures load_listing_failures(Connection& index);

}  // namespace ckptdb::db
