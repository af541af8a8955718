#pragma once

#include <string>

#include "db/sqlite.h"

// Notices damage to an index file. SQLite's own checks see only broken structure, so each published file also carries a
// checksum of its pages. No transaction of this process may be open on the file.
namespace ckptdb::db {

// Stores the checksum. It is the last write before the file is published, and it syncs the whole file.
void store_checksum(Connection& index);

// Compares the checksum. If another program has written to the file since, or it has no checksum, SQLite checks its
// structure instead.
bool is_intact(Connection& index);
bool is_intact(const std::string& file);

}  // namespace ckptdb::db
