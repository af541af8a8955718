#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "db/connection/sqlite.h"
#include "model/problem.h"
#include "model/records.h"

// The history of scans, and the last steps of a scan: removing what is gone and recording what happened.
namespace ckptdb::db {

// The clocks of two machines may differ by this much without either being wrong.
constexpr std::int64_t kClockSkewSeconds = 3600;

// Says when a location was last scanned. Scans are ordered by id, not by time, so a wrong clock misleads only until the
// next scan.
class ScanTimes {
 public:
  explicit ScanTimes(Connection& index);

  // Partial scans count, and so do scans of directories above `location`.
  [[nodiscard]] Amount last_scan(std::string_view location) const;

 private:
  struct Scan {
    std::int64_t id;
    std::int64_t started_at;
  };

  std::map<std::string, Scan, std::less<>> scans_;  // By scope.
};

enum class Table : std::uint8_t { checkpoint, folder, sniff, reading };

struct LocatedRow {
  std::int64_t id;
  std::string location;
};

std::vector<LocatedRow> locate_rows(Connection& index, Table table, const std::vector<std::int64_t>& ids);
void remove_row(Connection& index, Table table, std::int64_t id);
void remove_folders_within(Connection& index, const std::string& location);

enum class Removal : std::uint8_t { vanished, excluded };

// Returns false, and records no removal, if the checkpoint was never in a published index.
bool remove_checkpoint(Connection& index, std::int64_t id, Removal reason, std::int64_t serial, std::int64_t at);

// Keeps the checkpoint's rows, and adds a problem that says why they may be out of date.
void mark_unreadable(Connection& index, std::int64_t id, const model::Problem& problem, std::int64_t serial);

// The places in a root that its scans could not read, outside checkpoints. A gap inside another gap is left out.
std::vector<std::string> gaps_in(Connection& index, const std::string& root);

// Adds up the checkpoints that existed at the last scan but were hidden in one of its gaps, so that they do not count
// as growth. Call it before replace_crawl_problems().
void count_newly_read_bytes(Connection& index, const std::string& root, const std::string& scope, std::int64_t serial);

// Replaces the problems under `scope` that belong to no checkpoint or run.
void replace_crawl_problems(Connection& index, const std::string& scope, const std::vector<model::Problem>& problems);

enum class ScanStatus : std::uint8_t { ok, partial, failed };

std::string_view to_string(ScanStatus status);

struct ScanRecord {
  std::string root;
  std::string scope;
  std::int64_t started_ns = 0;
  double seconds = 0;
  ScanStatus status = ScanStatus::ok;
  std::int64_t seen = 0;  // The number of checkpoints that the crawl found.
  std::int64_t removed = 0;
  bool has_closed_gap = false;  // The other files that it found there may be old or new.
  std::optional<model::DiskSpace> space{};
};

// Adds the row in `scans`, and brings the root and its runs up to date. Returns the scan's id.
std::int64_t record_scan(Connection& index, const ScanRecord& scan, std::int64_t serial);

// The start of the latest scan at, above or below `location`. Failed scans do not count, nor do scans that a wrong
// clock has dated in the future.
Amount last_scan_started_ns(Connection& index, const std::string& location);

// Drops the scans, run history and removals from before `time`. Each scope keeps its last scan, and each run keeps the
// size that it had at the first remaining scan.
void drop_history_before(Connection& index, std::int64_t time);

}  // namespace ckptdb::db
