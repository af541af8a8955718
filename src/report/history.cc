#include "report/history.h"

#include <algorithm>
#include <set>

#include "util/location.h"

namespace ckptdb::report {
namespace {

// Under a day, so that yesterday's scan counts even if it started a few hours late.
constexpr std::int64_t kBaselineSeconds = 20 * 3600;

using Locations = std::set<std::string, std::less<>>;

struct Scan {
  std::int64_t id;
  std::int64_t at;
  std::string scope;
};

struct RunSize {
  double bytes = 0;
  std::int64_t checkpoints = 0;
};

std::vector<Scan> load_scans(db::Connection& index) {
  std::vector<Scan> scans;
  db::Statement select = index.prepare(R"(
    SELECT scan_id, started_at, scope FROM scans
    WHERE status != 'failed' OR scan_id IN (SELECT scan_id FROM run_history) ORDER BY scan_id)");
  while (select.step()) {
    // Clocks get set back, and differ between hosts.
    const std::int64_t at = std::max(select.integer(1), scans.empty() ? INT64_MIN : scans.back().at);
    scans.push_back({select.integer(0), at, std::string(select.text(2))});
  }
  return scans;
}

bool is_covered(std::string_view location, const Locations& locations) {
  for (; !locations.contains(location); location = parent_of(location)) {
    if (is_top(location)) return false;
  }
  return true;
}

// The number of the last scan that the baseline includes.
std::size_t baseline_scan(const std::vector<Scan>& scans) {
  std::size_t last = 0;
  while (last + 1 < scans.size() && scans[last + 1].at <= scans.back().at - kBaselineSeconds) ++last;
  return last;
}

}  // namespace

History load_history(db::Connection& index) {
  const std::vector<Scan> scans = load_scans(index);
  const std::size_t baseline = baseline_scan(scans);
  db::Statement changes = index.prepare(
      "SELECT scan_id, run, checkpoint_count, file_bytes, newly_read_bytes FROM run_history ORDER BY scan_id");
  bool has_change = changes.step();

  History history;
  std::map<std::string, RunSize> sizes;
  Locations scanned;
  Moment now{};
  bool has_rescan = false;
  for (std::size_t number = 0; number < scans.size(); ++number) {
    const Scan& scan = scans[number];
    for (; has_change && changes.integer(0) <= scan.id; has_change = changes.step()) {
      const auto [known, is_new] = sizes.try_emplace(std::string(changes.text(1)));
      const auto& [run, before] = *known;
      const RunSize after{changes.real(3).value_or(before.bytes), changes.integer(2)};
      now.bytes += after.bytes - before.bytes;
      now.checkpoints += after.checkpoints - before.checkpoints;
      const bool is_first_scan = is_new && !is_covered(run, scanned);
      const double found = is_first_scan ? after.bytes : changes.real(4).value_or(0);
      now.found_bytes += found;
      if (is_first_scan || (is_new && found > 0)) now.found_checkpoints += after.checkpoints;
      if (!is_first_scan && number > baseline) history.growth_by_run[run] += after.bytes - before.bytes - found;
      known->second = after;
    }
    has_rescan |= number > baseline && (is_covered(scan.scope, scanned) || !history.growth_by_run.empty());
    scanned.insert(scan.scope);
    now.at = scan.at;
    if (number == baseline) history.baseline = now;
    if (!history.moments.empty() && history.moments.back().at == now.at) history.moments.pop_back();
    history.moments.push_back(now);
  }
  if (!has_rescan) history.baseline.reset();
  return history;
}

}  // namespace ckptdb::report
