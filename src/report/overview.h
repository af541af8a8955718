#pragma once

#include <string>

#include "db/sqlite.h"
#include "report/history.h"
#include "report/json_text.h"

namespace ckptdb::report {

// Returns the figures that always cover the whole index, even when detail is left out.
JsonObject overview_of(db::Connection& index, const History& history);

}  // namespace ckptdb::report
