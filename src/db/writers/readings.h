#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "db/connection/sqlite.h"
#include "model/experiment.h"

// Stores readings. A reading is what a scan read of one folder's configs, or of its logs.
namespace ckptdb::db {

// Selects the columns that reading_in() takes, from `_reading AS s`.
constexpr std::string_view kReadingColumns =
    "s.id, s.path, s.fingerprint, s.subject, s.sampled_steps, s.exact_from, s.modified_ms, s.clues";

// A reading with only what its own row holds.
model::Reading reading_in(const Statement& row);

// Deletes the rows that a new reading replaces, stores the reading's row, and returns its id. After a storage fault
// there is no fingerprint, and only the old problems are deleted.
std::int64_t prepare_reading(Connection& index, const model::Reading& reading);

void store_reading(Connection& index, const model::Reading& reading);
void store_log(Connection& index, std::int64_t reading_id, std::size_t number, const model::Log& log);

void drop_old_bookmarks(Connection& index, std::int64_t now);

// Whether any log, linked or not, has a loss or a score whose last value is NaN or infinite.
bool has_log_that_ends_badly(Connection& index);

// Drops the configs under a root, and the settings that its trackers recorded.
void drop_configs_within(Connection& index, const std::string& root);

}  // namespace ckptdb::db
