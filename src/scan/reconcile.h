#pragma once

#include <functional>
#include <string>
#include <vector>

#include "db/history.h"
#include "db/known.h"
#include "db/roots.h"
#include "scan/crawl/crawler.h"

namespace ckptdb::scan {

// What is to become of the rows that a scan did not come upon. Absence needs proof: a row goes only if the listing
// that lacks it succeeded.
struct Reconciliation {
  db::ScanRecord scan;
  std::vector<std::pair<std::int64_t, db::Removal>> removed_checkpoints;
  std::vector<std::pair<db::Table, std::int64_t>> removed_rows;
  std::vector<std::pair<std::int64_t, model::Problem>> unreadable_checkpoints;
  std::vector<std::string> unreadable_locations;  // The crawl may have taken parts of these for plain folders.
  std::vector<model::Problem> problems;
};

// A followed symlink that is still there is an anchor too: it may lead to a disk that is not mounted.
void add_followed_links(db::Connection& index, const std::string& scope, storage::Source& source, db::Known& known);

// Fails if a root or mount point that held checkpoints is now missing or wholly empty, or cannot be looked at.
Result<> require_not_emptied(storage::Source& source, const std::string& location);

// That failure, for a location that `exists` or does not.
Error emptied(const std::string& location, bool exists);

// Asked about a root or mount point before checkpoints under it are removed. If it fails, they stay.
using AnchorCheck = std::function<Result<>(const std::string& location)>;

// Decides, and changes nothing. `scan` comes with its root, scope, times and count of checkpoints seen.
Reconciliation reconcile(db::Connection& index, db::ScanRecord scan, const db::Known& known, Gaps gaps,
                         const db::Root& root, const AnchorCheck& check_anchor);

// For a scope that could not be crawled at all.
Reconciliation reconcile_failure(db::ScanRecord scan, const Error& error);

// Returns the id of the row in `scans`.
std::int64_t apply(db::Connection& index, const Reconciliation& reconciliation, std::int64_t serial);

}  // namespace ckptdb::scan
