#pragma once

#include <string>

#include "db/sqlite.h"
#include "report/history.h"
#include "report/json_text.h"

namespace ckptdb::report {

// Adds the lists that grow with the index, each as a PackedList: runs, problems, checkpoints, metrics, documents and
// trees. Together they take less than `most_bytes`, the largest runs and the worst problems first. Needs
// temp.reclaimable.
void add_details(JsonObject& data, db::Connection& index, const History& history, bool with_documents,
                 std::size_t most_bytes);

}  // namespace ckptdb::report
