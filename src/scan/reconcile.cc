#include "scan/reconcile.h"

#include <algorithm>
#include <set>

#include "db/update/deletions.h"
#include "model/problem_codes.h"
#include "util/clock.h"
#include "util/location.h"

namespace ckptdb::scan {
namespace {

class Subtrees {
 public:
  void add(std::string top) { tops_.insert(std::move(top)); }

  [[nodiscard]] bool contain(std::string_view location) const {
    for (; !tops_.contains(location); location = parent_of(location)) {
      if (tops_.empty() || is_top(location)) return false;
    }
    return true;
  }

 private:
  std::set<std::string, std::less<>> tops_;
};

model::Problem gap_problem(const Error& error) {
  if (error.cause != Cause::missing) return model::to_problem(error);
  return model::make_problem(model::Code::root_missing, error.location, error.message + ".");
}

bool is_excluded_at_any_level(const db::Root& root, std::string_view location) {
  for (; !root.options.excludes.empty() && location.size() > root.location.size(); location = parent_of(location)) {
    if (model::is_excluded(root.options.excludes, root.location, std::string(location))) return true;
  }
  return false;
}

// The first of `errors`, which are sorted, at or under `location`.
const Error* error_within(const std::vector<Error>& errors, const std::string& location) {
  for (const std::string& start : {location, location + "/"}) {
    const auto found =
        std::partition_point(errors.begin(), errors.end(), [&](const Error& e) { return e.location < start; });
    if (found != errors.end() && is_within(found->location, location)) return &*found;
  }
  return nullptr;
}

std::vector<std::pair<db::Table, std::int64_t>> other_rows_gone(db::Connection& index, const db::Known& known,
                                                                const Subtrees& unseen) {
  std::vector<std::pair<db::Table, std::int64_t>> gone;
  for (const auto& [table, rows] : {std::pair{db::Table::folder, &known.folders}, {db::Table::sniff, &known.sniffs}}) {
    for (const db::LocatedRow& row : db::locate_rows(index, table, rows->unseen_ids())) {
      if (!unseen.contain(row.location)) gone.emplace_back(table, row.id);
    }
  }
  return gone;
}

// A folder's configs are read on behalf of the runs below it, which a gap may have hidden.
void add_readings_gone(db::Connection& index, const db::Known& known, const Subtrees& unseen,
                       const std::vector<Error>& gaps, Reconciliation& result) {
  for (const db::KnownRows* rows : {&known.readings.configs, &known.readings.logs}) {
    for (const db::LocatedRow& row : db::locate_rows(index, db::Table::reading, rows->unseen_ids())) {
      if (is_within(row.location, result.scan.scope) && !unseen.contain(row.location) &&
          error_within(gaps, row.location) == nullptr)
        result.removed_rows.emplace_back(db::Table::reading, row.id);
    }
  }
}

}  // namespace

Result<> require_not_emptied(storage::Source& source, const std::string& location) {
  const Result<storage::Entry> entry = source.stat(location);
  if (entry && entry->is_link() && entry->kind == storage::Kind::special) {
    return fail(Cause::denied, "Cannot look at what the symlink leads to", location);
  }
  if (entry && entry->kind != storage::Kind::directory && entry->kind != storage::Kind::broken_link) return {};
  const Result<storage::Listing> listing = entry ? source.list_again(location) : fail(entry.error());
  if (listing && !listing->entries.empty()) return {};
  const bool is_gone =
      listing || listing.error().cause == Cause::missing || (entry && entry->kind == storage::Kind::broken_link);
  if (!is_gone) return fail(listing.error());
  return fail(emptied(location, listing.has_value()));
}

void add_followed_links(db::Connection& index, const std::string& scope, storage::Source& source, db::Known& known) {
  known.followed_links = db::load_followed_links(index);
  for (const model::Link& link : known.followed_links) {
    if (!is_within(link.location, scope)) continue;
    const Result<storage::Entry> entry = source.stat(link.location);
    if (entry ? entry->is_link() : entry.error().cause != Cause::missing) known.anchors.push_back(link.location);
  }
}

Error emptied(const std::string& location, bool exists) {
  return {Cause::missing,
          std::string("It held checkpoints and is now ") + (exists ? "empty" : "missing") +
              ", so its rows are kept. Is it mounted? If the checkpoints are really gone, run again with --allow-empty",
          location};
}

Reconciliation reconcile(db::Connection& index, db::ScanRecord scan, const db::Known& known, Gaps gaps,
                         const db::Root& root, const AnchorCheck& check_anchor) {
  Reconciliation result{.scan = std::move(scan)};
  Subtrees unseen;
  Subtrees left_out;
  for (const Error& error : gaps.unseen) unseen.add(error.location);
  for (const std::string& location : gaps.unseen_in_checkpoints) unseen.add(location);
  for (const std::string& location : gaps.left_out) left_out.add(location);
  const auto is_left_out = [&](const std::string& location) {
    return left_out.contain(location) || is_excluded_at_any_level(root, location);
  };

  const std::vector<db::LocatedRow> absent =
      db::locate_rows(index, db::Table::checkpoint, known.checkpoints.unseen_ids());
  for (const std::string& anchor : known.anchors) {
    const auto would_vanish = [&](const db::LocatedRow& row) {
      return is_within(row.location, anchor) && !unseen.contain(row.location) && !is_left_out(row.location);
    };
    if (std::none_of(absent.begin(), absent.end(), would_vanish)) continue;
    if (const Result<> there = check_anchor(anchor); !there) {
      unseen.add(anchor);
      gaps.unseen.push_back(there.error());
      gaps.met_storage_fault = true;
    }
  }

  for (const Error& error : gaps.unseen) {
    if (error.location == result.scan.scope && result.scan.seen == 0) return reconcile_failure(result.scan, error);
  }

  std::sort(gaps.unseen.begin(), gaps.unseen.end(),
            [](const Error& a, const Error& b) { return a.location < b.location; });
  std::set<const Error*> reported_on_checkpoints;
  for (const db::LocatedRow& row : absent) {
    const Error* error = error_within(gaps.unseen, row.location);
    if (is_left_out(row.location)) {
      result.removed_checkpoints.emplace_back(row.id, db::Removal::excluded);
    } else if (error != nullptr && error->cause != Cause::missing) {
      result.unreadable_checkpoints.emplace_back(row.id, gap_problem(*error));
      reported_on_checkpoints.insert(error);
      result.unreadable_locations.push_back(row.location);
    } else if (!unseen.contain(row.location)) {
      result.removed_checkpoints.emplace_back(row.id, db::Removal::vanished);
    }
  }
  result.removed_rows = other_rows_gone(index, known, unseen);
  add_readings_gone(index, known, unseen, gaps.unseen, result);
  for (const Error& error : gaps.unseen) {
    const bool repeats = !result.problems.empty() && result.problems.back().location == error.location;
    if (!repeats && !reported_on_checkpoints.contains(&error)) result.problems.push_back(gap_problem(error));
  }
  if (gaps.met_storage_fault) result.scan.status = db::ScanStatus::partial;
  result.scan.seen += static_cast<std::int64_t>(result.unreadable_checkpoints.size());
  return result;
}

Reconciliation reconcile_failure(db::ScanRecord scan, const Error& error) {
  scan.status = db::ScanStatus::failed;
  model::Problem problem = gap_problem(error);
  problem.location = scan.scope;
  return {.scan = std::move(scan), .problems = {std::move(problem)}};
}

std::int64_t apply(db::Connection& index, const Reconciliation& reconciliation, std::int64_t serial) {
  db::ScanRecord scan = reconciliation.scan;
  db::Deletions deletions(index);
  for (const auto& [id, reason] : reconciliation.removed_checkpoints) {
    if (reason == db::Removal::vanished) deletions.note(id, serial);
    if (db::remove_checkpoint(index, id, reason, serial, scan.started_ns / kNanosecondsPerSecond)) ++scan.removed;
  }
  for (const auto& [table, id] : reconciliation.removed_rows) db::remove_row(index, table, id);
  for (const auto& [id, problem] : reconciliation.unreadable_checkpoints)
    db::mark_unreadable(index, id, problem, serial);
  for (const std::string& location : reconciliation.unreadable_locations) db::remove_folders_within(index, location);
  db::count_newly_read_bytes(index, scan.root, scan.scope, serial);
  const std::vector<std::string> earlier_gaps = db::gaps_in(index, scan.root);
  db::replace_crawl_problems(index, scan.scope, reconciliation.problems);
  const std::vector<std::string> gaps = db::gaps_in(index, scan.root);
  scan.has_closed_gap =
      !std::ranges::includes(std::set(gaps.begin(), gaps.end()), std::set(earlier_gaps.begin(), earlier_gaps.end()));
  const std::int64_t scan_id = db::record_scan(index, scan, serial);
  deletions.report(scan.started_ns / kNanosecondsPerSecond);
  return scan_id;
}

}  // namespace ckptdb::scan
