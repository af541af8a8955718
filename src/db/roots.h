#pragma once

#include <string>
#include <vector>

#include "db/sqlite.h"
#include "model/options.h"

namespace ckptdb::db {

struct Root {
  std::string location;
  model::RootOptions options;
};

// Sorted, so that a root comes before any inside it.
std::vector<Root> load_roots(Connection& index);

// Adds the root, or gives it these options. Returns its id.
std::int64_t register_root(Connection& index, const Root& root);

// Takes back a new root whose scan failed, if no rows have come to need it.
void unregister_root(Connection& index, std::int64_t id);

// Makes the roots inside this one, and their history, its own.
void absorb_inner_roots(Connection& index, const std::string& root);

// Brings the totals, latest checkpoints, names and labels of a root's runs up to date with its checkpoints.
// Changes go into the history under `scan_id`, if there is one.
void refresh_runs(Connection& index, const std::string& root, Amount scan_id);

// True also for a root that has only ever failed, which has scans and nothing else.
bool was_ever_scanned(Connection& index, const std::string& root);

// Drops a root with its history.
void forget_root(Connection& index, const std::string& root);

// The nearest indexed checkpoint at or above `location`.
std::optional<std::string> indexed_checkpoint_around(Connection& index, std::string_view location);

// Drops the trees and documents that nothing uses, and refreshes the query planner's statistics.
void tidy(Connection& index);

}  // namespace ckptdb::db
