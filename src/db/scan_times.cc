#include "db/scan_times.h"

#include "util/location.h"

namespace ckptdb::db {

ScanTimes::ScanTimes(Connection& index) {
  Statement select = index.prepare("SELECT scope, id, started_at FROM _scan WHERE status != 'failed' ORDER BY id");
  while (select.step()) scans_[select.path(0)] = {select.integer(1), select.integer(2)};
}

Amount ScanTimes::last_scan(std::string_view location) const {
  const Scan* last = nullptr;
  for (;; location = parent_of(location)) {
    const auto found = scans_.find(location);
    if (found != scans_.end() && (last == nullptr || found->second.id > last->id)) last = &found->second;
    if (is_top(location)) return last != nullptr ? Amount(last->started_at) : std::nullopt;
  }
}

}  // namespace ckptdb::db
