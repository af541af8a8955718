#pragma once

#include <cstdint>
#include <set>
#include <string>

#include "db/connection/sqlite.h"
#include "util/descriptor.h"

// A checksum of each of ckptdb's own tables, with its indexes and triggers. It covers rows, not pages, so it survives a
// VACUUM and users' changes to their own tables. This process must have no transaction open on the file.
namespace ckptdb::db {

// Does nothing if the index has no `_table_checksum` table. A table that the connection cannot have changed keeps its
// checksum, and is not read.
void store_table_checksums(Connection& index);

// Both sets are empty if the file has no table checksums.
struct TableVerdicts {
  std::set<std::string, std::less<>> sound;
  std::set<std::string, std::less<>> changed;
};

TableVerdicts check_tables(Connection& index);

}  // namespace ckptdb::db
