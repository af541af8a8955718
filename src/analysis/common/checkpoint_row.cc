#include "analysis/common/checkpoint_row.h"

#include <fmt/core.h>

#include <algorithm>

#include "util/location.h"

namespace ckptdb::analysis {
namespace {

model::Status status_named(std::string_view name) {
  using enum model::Status;
  for (const model::Status status : {complete, metadata_only, damaged, incomplete}) {
    if (name == model::to_string(status)) return status;
  }
  return unreadable;
}

std::vector<std::span<const CheckpointRow>> split_rows(std::span<const CheckpointRow> rest, bool splits_series) {
  std::vector<std::span<const CheckpointRow>> groups;
  while (!rest.empty()) {
    const auto end = std::find_if(rest.begin(), rest.end(), [&](const CheckpointRow& one) {
      return one.run() != rest.front().run() || (splits_series && one.series != rest.front().series);
    });
    groups.emplace_back(rest.begin(), end);
    rest = rest.subspan(groups.back().size());
  }
  return groups;
}

}  // namespace

std::string_view CheckpointRow::run() const { return parent_of(location); }

std::vector<CheckpointRow> load_checkpoint_rows(db::Connection& index, const Scope& scope) {
  db::Statement select = index.prepare(fmt::format(R"(
    SELECT c.id, c.path, c.series, c.step, c.status, c.is_latest, coalesce(c.saved_at, c.first_seen_at), c.file_bytes,
           c.fingerprint
    FROM _checkpoint AS c JOIN _run AS r ON r.id = c.run_id
    WHERE c.run_id IN (SELECT run_id FROM _checkpoint WHERE {})
    ORDER BY r.path, c.series, c.step, c.saved_at, c.path)",
                                                   scope.condition("path")));
  std::vector<CheckpointRow> checkpoints;
  for (select.with(scope.parameter()); select.step();) {
    checkpoints.push_back({select.integer(0), select.path(1), std::string(select.text(2)), select.amount(3),
                           status_named(select.text(4)), select.integer(5) != 0, select.integer(6), select.integer(7),
                           select.amount(8), scope.holds(select.path(1))});
  }
  return checkpoints;
}

std::vector<std::span<const CheckpointRow>> by_run(std::span<const CheckpointRow> checkpoints) {
  return split_rows(checkpoints, false);
}

std::vector<std::span<const CheckpointRow>> by_series(std::span<const CheckpointRow> checkpoints) {
  return split_rows(checkpoints, true);
}

ScanTimes::ScanTimes(db::Connection& index) {
  db::Statement select = index.prepare(R"(
    SELECT place, max(seen), max(read_whole) FROM (
      SELECT scope AS place, started_at AS seen, iif(status = 'ok', started_at, NULL) AS read_whole
      FROM scans WHERE status != 'failed'
      UNION ALL SELECT root, succeeded_at, succeeded_at FROM roots)
    GROUP BY place)");
  while (select.step()) {
    seen_[select.path(0)] = select.amount(1);
    read_whole_[select.path(0)] = select.amount(2);
  }
}

Amount ScanTimes::newest_over(std::string_view location, const ByPlace& times) {
  Amount newest;
  for (;; location = parent_of(location)) {
    if (const auto found = times.find(location); found != times.end()) newest = std::max(newest, found->second);
    if (is_top(location)) return newest;
  }
}

}  // namespace ckptdb::analysis
