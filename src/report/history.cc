#include "report/history.h"

#include <utility>

#include "util/location.h"

namespace ckptdb::report {
namespace {

// Under a day, so that yesterday's scan counts even if it started a few hours late.
constexpr std::int64_t kBaselineSeconds = 20 * 3600;

struct Scan {
  std::int64_t id;
  std::int64_t at;
  std::string root;
  std::string scope;
  std::optional<double> other_growth;
  bool is_rescan;
};

struct RunSize {
  double bytes = 0;
  std::int64_t checkpoints = 0;
};

// Keeps a time for each location that has been scanned.
class ScannedPlaces {
 public:
  void add(const std::string& scope, std::int64_t at) { times_[scope] = at; }

  // The latest time of the location or of one above it.
  [[nodiscard]] Amount time_of(std::string_view location) const {
    Amount latest;
    for (;; location = parent_of(location)) {
      if (const auto found = times_.find(location); found != times_.end())
        latest = std::max(latest, Amount(found->second));
      if (is_top(location)) return latest;
    }
  }

  // The locations that a scan of `scope` reads again.
  [[nodiscard]] std::vector<std::string> rescanned_by(const std::string& scope) const {
    if (time_of(scope)) return {scope};
    std::vector<std::string> inner;
    for (auto next = times_.lower_bound(scope); next != times_.end() && next->first.starts_with(scope); ++next) {
      if (is_within(next->first, scope)) inner.push_back(next->first);
    }
    return inner;
  }

 private:
  std::map<std::string, std::int64_t, std::less<>> times_;
};

std::vector<Scan> load_scans(db::Connection& index) {
  std::vector<Scan> scans;
  ScannedPlaces scanned;
  db::Statement select = index.prepare(R"(
    SELECT scan_id, started_at, root, scope, other_growth_bytes FROM scans
    WHERE status != 'failed' OR scan_id IN (SELECT scan_id FROM run_history) ORDER BY scan_id)");
  while (select.step()) {
    // Clocks get set back, and differ between hosts.
    const std::int64_t at = std::max(select.integer(1), scans.empty() ? INT64_MIN : scans.back().at);
    const std::string scope(select.text(3));
    scans.push_back({select.integer(0), at, std::string(select.text(2)), scope, select.real(4),
                     !scanned.rescanned_by(scope).empty()});
    scanned.add(scope, at);
  }
  return scans;
}

// The number of the last scan that is about a day older than the last rescan, or else of the first scan.
std::size_t baseline_scan(const std::vector<Scan>& scans) {
  const auto rescan = std::find_if(scans.rbegin(), scans.rend(), [](const Scan& scan) { return scan.is_rescan; });
  std::size_t last = 0;
  while (rescan != scans.rend() && last + 1 < scans.size() && scans[last + 1].at <= rescan->at - kBaselineSeconds)
    ++last;
  return last;
}

using Periods = std::map<std::string, std::pair<std::int64_t, std::int64_t>>;

// Extends the period of each location that the scan reads again, and adds the growth of its other files.
void add_rescan(const Scan& scan, const ScannedPlaces& starts, Periods& periods, Change& change) {
  std::int64_t since = scan.at;
  for (const std::string& place : starts.rescanned_by(scan.scope)) {
    const std::int64_t start = starts.time_of(place).value_or(scan.at);
    periods.try_emplace(place, start, scan.at).first->second.second = scan.at;
    since = std::min(since, start);
  }
  if (!scan.other_growth) change.other_files_by_root.reset();
  if (change.other_files_by_root) (*change.other_files_by_root)[scan.root] += {scan.other_growth.value_or(0), since};
}

}  // namespace

History load_history(db::Connection& index) {
  const std::vector<Scan> scans = load_scans(index);
  const std::size_t baseline = baseline_scan(scans);
  db::Statement changes = index.prepare(
      "SELECT scan_id, run, checkpoint_count, file_bytes, newly_read_bytes FROM run_history ORDER BY scan_id");
  bool has_row = changes.step();

  History history;
  Change& change = history.change;
  std::map<std::string, RunSize> sizes;
  ScannedPlaces starts;  // The scans that change is measured from.
  Periods periods;
  Moment now{};
  for (std::size_t number = 0; number < scans.size(); ++number) {
    const Scan& scan = scans[number];
    for (; has_row && changes.integer(0) <= scan.id; has_row = changes.step()) {
      const auto [known, is_new] = sizes.try_emplace(std::string(changes.text(1)));
      const std::string& run = known->first;
      const RunSize after{changes.real(3).value_or(known->second.bytes), changes.integer(2)};
      const RunSize before = std::exchange(known->second, after);
      now.bytes += after.bytes - before.bytes;
      now.checkpoints += after.checkpoints - before.checkpoints;
      const Amount since = starts.time_of(run);
      const bool is_first_scan = is_new && !since;
      const double found = is_first_scan ? after.bytes : changes.real(4).value_or(0);
      now.found_bytes += found;
      if (is_first_scan || number <= baseline) continue;
      change.by_run[run] += {after.bytes - before.bytes - found, since.value_or(scans[baseline].at)};
      if (!is_new || found == 0) change.checkpoints += after.checkpoints - before.checkpoints;
    }
    if (number > baseline && scan.is_rescan) add_rescan(scan, starts, periods, change);
    if (number <= baseline || !starts.time_of(scan.scope)) starts.add(scan.scope, scan.at);
    now.at = scan.at;
    if (!history.moments.empty() && history.moments.back().at == now.at) history.moments.pop_back();
    history.moments.push_back(now);
  }
  for (const auto& [place, period] : periods) {
    change.since = std::min(change.since, period.first);
    change.shortest_seconds = std::min(change.shortest_seconds, period.second - period.first);
    change.longest_seconds = std::max(change.longest_seconds, period.second - period.first);
  }
  return history;
}

}  // namespace ckptdb::report
