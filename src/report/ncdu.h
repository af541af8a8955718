#pragma once

#include <string>

#include "db/connection/sqlite.h"

namespace ckptdb::report {

// The index in ncdu's export format. A checkpoint is one entry, and so are the other files of a directory.
std::string ncdu_json(db::Connection& index);

}  // namespace ckptdb::report
