#pragma once

#include <cstddef>

#include "db/connection/sqlite.h"
#include "report/json_text.h"

namespace ckptdb::report {

// Adds the lists that grow with the index, each as a PackedList. Together they take less than `most_bytes`, and the
// worst findings, the experiments with NaN weights and then the largest are kept first. list_reclaimable() and
// rank_for_page() must have run.
void add_details(JsonObject& data, db::Connection& index, bool with_documents, std::size_t most_bytes);

}  // namespace ckptdb::report
