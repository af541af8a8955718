#pragma once

#include <string>

#include "db/sqlite.h"
#include "report/history.h"
#include "report/json_text.h"

namespace ckptdb::report {

// The figures that cover the whole index, however much detail is left out.
JsonObject overview_of(db::Connection& index, const History& history);

}  // namespace ckptdb::report
