#pragma once

#include <string>

#include "db/sqlite.h"
#include "report/history.h"
#include "report/json_text.h"

namespace ckptdb::report {

// Adds the lists that grow with the index: runs, problems, checkpoints, metrics, documents and trees. Each is a
// PackedList. Together they take less than `most_bytes`, and the largest runs and worst problems are kept first.
// list_reclaimable() must have run.
void add_details(JsonObject& data, db::Connection& index, const History& history, bool with_documents,
                 std::size_t most_bytes);

}  // namespace ckptdb::report
