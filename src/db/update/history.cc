#include "db/update/history.h"

#include <fmt/format.h>

#include <array>

#include "db/update/roots.h"
#include "db/writers/replacer.h"
#include "db/writers/writer.h"
#include "util/clock.h"
#include "util/location.h"

namespace ckptdb::db {
namespace {

std::string_view table_name(Table table) {
  constexpr std::array kNames = {"_checkpoint", "_folder", "_verdict", "_reading"};
  return kNames[static_cast<std::size_t>(table)];
}

// The rate is that since the newest scan that is a week old, or else since the oldest. A scan from before the file
// system was resized does not count.
void record_space(Connection& index, const ScanRecord& scan, std::int64_t scan_id) {
  index.execute_cached(R"(
    UPDATE _scan SET capacity_bytes = ?3, free_bytes = ?4 WHERE id = ?2;
    UPDATE _root SET capacity_bytes = ?3, free_bytes = ?4, days_until_full = iif(?4 = 0, 0, (
      SELECT iif(free_bytes > ?4, round(?4 * ((?5 - started_at) / 86400.0) / (free_bytes - ?4), 1), NULL) FROM _scan
      WHERE root = ?1 AND started_at <= ?5 - 12 * 3600 AND abs(capacity_bytes - ?3) <= ?3 / 20
      ORDER BY max(started_at, ?5 - 7 * 86400), started_at DESC LIMIT 1))
    WHERE path = ?1)",
                       Path{scan.root}, scan_id, scan.space->capacity_bytes, scan.space->free_bytes,
                       scan.started_ns / kNanosecondsPerSecond);
}

}  // namespace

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

std::string_view to_string(ScanStatus status) {
  constexpr std::array kNames = {"ok", "partial", "failed"};
  return kNames[static_cast<std::size_t>(status)];
}

std::vector<LocatedRow> locate_rows(Connection& index, Table table, const std::vector<std::int64_t>& ids) {
  std::vector<LocatedRow> rows;
  Statement select = index.prepare(fmt::format("SELECT path FROM {} WHERE id = ?", table_name(table)));
  for (const std::int64_t id : ids) {
    if (select.with(id).step()) rows.push_back({id, select.path(0)});
  }
  return rows;
}

void remove_row(Connection& index, Table table, std::int64_t id) {
  index.cached(fmt::format("DELETE FROM {} WHERE id = ?", table_name(table))).run(id);
}

void remove_folders_within(Connection& index, const std::string& location) {
  index.cached(fmt::format("DELETE FROM _folder WHERE NOT is_mount_point AND {}", within("path"))).run(Path{location});
}

bool remove_checkpoint(Connection& index, std::int64_t id, Removal reason, std::int64_t serial, std::int64_t at) {
  const std::int64_t changes_before = index.total_changes();
  index
      .cached(R"(
    INSERT INTO _removed SELECT c.path, r.path, c.step, c.file_bytes, c.first_seen_at, ?2, iif(?3 = 'vanished' AND EXISTS (
      SELECT 1 FROM trash WHERE (location > r.path || '/.ckptdb-trash/' AND location < r.path || '/.ckptdb-trash0'
                                 OR location > above || '.ckptdb-trash/' AND location < above || '.ckptdb-trash0')
        AND checkpoint = c.path AND trash.file_bytes = c.file_bytes), 'pruned', ?3)
    FROM _checkpoint AS c JOIN (SELECT *, rtrim(path, replace(path, '/', '')) AS above FROM _run) AS r ON r.id = c.run_id
    WHERE c.id = ?1 AND c.added_in < ?4)")
      .run(id, at, std::string_view(reason == Removal::vanished ? "vanished" : "excluded"), serial);
  const bool was_published = index.total_changes() != changes_before;
  remove_row(index, Table::checkpoint, id);
  return was_published;
}

void mark_unreadable(Connection& index, std::int64_t id, const model::Problem& problem, std::int64_t serial) {
  for (const LocatedRow& row : locate_rows(index, Table::checkpoint, {id})) {
    Replacer(index, serial).prepare_checkpoint(row.location, model::Status::unreadable, /*met_storage_fault=*/true);
    add_problem(index, problem, id);
  }
}

std::vector<std::string> gaps_in(Connection& index, const std::string& root) {
  std::vector<std::string> gaps;
  Statement& select = index.cached(fmt::format(
      "SELECT location FROM gaps WHERE checkpoint_id IS NULL AND {} ORDER BY location || '/'", within("location")));
  for (select.with(Path{root}); select.step();) {
    if (gaps.empty() || !is_within(select.path(0), gaps.back())) gaps.push_back(select.path(0));
  }
  return gaps;
}

void count_newly_read_bytes(Connection& index, const std::string& root, const std::string& scope, std::int64_t serial) {
  for (const std::string& gap : gaps_in(index, root)) {
    if (!is_within(gap, scope) && !is_within(scope, gap)) continue;
    index
        .cached(fmt::format(R"(
      UPDATE _run SET newly_read_bytes = newly_read_bytes + found.bytes
      FROM (SELECT run_id, coalesce(checked_sum(file_bytes), 0) AS bytes FROM _checkpoint
            WHERE {} AND added_in = ?2 AND saved_at <= (SELECT started_at FROM _scan WHERE root = ?3 ORDER BY id DESC)
            GROUP BY run_id) AS found
      WHERE id = found.run_id)",
                            within("path")))
        .run(Path{is_within(gap, scope) ? gap : scope}, serial, Path{root});
  }
}

void replace_crawl_problems(Connection& index, const std::string& scope, const std::vector<model::Problem>& problems) {
  index
      .cached(
          fmt::format("DELETE FROM _problem WHERE checkpoint_id IS NULL AND run_id IS NULL AND {}", within("location")))
      .run(Path{scope});
  for (const model::Problem& problem : problems) add_problem(index, problem);
}

std::int64_t record_scan(Connection& index, const ScanRecord& scan, std::int64_t serial) {
  const std::int64_t started_at = scan.started_ns / kNanosecondsPerSecond;
  index
      .cached(fmt::format(R"(
    INSERT INTO _scan (scope, root, started_at, started_ns, seconds, status, removed, added, changed, unchanged)
    SELECT ?1, ?2, ?3, ?4, ?5, ?6, ?7, added, changed, max(?8 - added - changed, 0)
    FROM (SELECT count(*) FILTER (WHERE added_in = ?9) AS added, count(*) FILTER (WHERE added_in < ?9) AS changed
          FROM _checkpoint WHERE changed_in = ?9 AND {}))",
                          within("path")))
      .run(Path{scan.scope}, Path{scan.root}, started_at, scan.started_ns, scan.seconds, to_string(scan.status),
           scan.removed, scan.seen, serial);
  const std::int64_t id = index.last_id();

  const Amount other_bytes_before =
      index.cached("SELECT other_bytes FROM _root WHERE path = ? AND scanned_at NOT NULL AND NOT ?")
          .integer_for(Path{scan.root}, scan.has_closed_gap);
  absorb_inner_roots(index, scan.root);
  // A root that failed its first scan has no row, and the runs under it may be another root's.
  if (index.cached("SELECT 1 FROM _root WHERE path = ?").integer_for(Path{scan.root}))
    refresh_runs(index, scan.root, id);
  index.execute_cached(R"(
    UPDATE _root SET scanned_at = ?3, succeeded_at = iif(?4, ?3, succeeded_at) WHERE path = ?1;
    UPDATE _scan SET (checkpoint_count, file_bytes, other_growth_bytes) = (
        SELECT checkpoint_count, file_bytes, other_bytes - ?5 FROM _root WHERE path = ?1),
      is_lower_bound = status != 'ok' OR EXISTS (SELECT 1 FROM roots WHERE root = ?1 AND status != 'ok')
    WHERE id = ?2)",
                       Path{scan.root}, id, started_at, scan.status == ScanStatus::ok && scan.scope == scan.root,
                       other_bytes_before);
  if (scan.space && scan.status != ScanStatus::failed) record_space(index, scan, id);
  return id;
}

Amount last_scan_started_ns(Connection& index, const std::string& location) {
  return index
      .cached(fmt::format(R"(
    SELECT max(started_ns) FROM _scan WHERE status != 'failed' AND started_at <= ?2 AND ({} OR instr(?1, rtrim(scope, '/') || '/') = 1))",
                          within("scope")))
      .integer_for(Path{location}, unix_seconds() + kClockSkewSeconds);
}

void drop_history_before(Connection& index, std::int64_t time) {
  index.execute(R"(
    DELETE FROM _removed WHERE removed_at < ?1;

    CREATE TEMP TABLE last_scan AS SELECT scope, max(id) AS id FROM _scan WHERE status != 'failed' GROUP BY scope;
    CREATE INDEX temp.last_scan_by_scope ON last_scan (scope);
    CREATE TEMP TABLE old_scan (id INTEGER PRIMARY KEY, next_id INTEGER);
    INSERT INTO old_scan (id) SELECT id FROM _scan AS s
    WHERE started_at < ?1 AND id < (SELECT max(id) FROM _scan WHERE root = s.root)
      AND (status = 'failed' OR id < (SELECT max(id) FROM last_scan WHERE scope IN (s.scope, s.root)));
    UPDATE old_scan SET next_id = (
      SELECT id FROM _scan WHERE root = (SELECT root FROM _scan WHERE id = old_scan.id) AND id > old_scan.id
        AND id NOT IN (SELECT id FROM old_scan) ORDER BY id);

    CREATE TEMP TABLE carried AS
    SELECT run, next_id, max(scan_id), checkpoint_count, file_bytes
    FROM _run_history JOIN old_scan ON id = scan_id GROUP BY run, next_id;
    DELETE FROM _run_history WHERE scan_id IN (SELECT id FROM old_scan);
    INSERT OR IGNORE INTO _run_history (run, scan_id, checkpoint_count, file_bytes)
    SELECT run, next_id, checkpoint_count, file_bytes FROM carried AS c
    WHERE checkpoint_count > 0 OR EXISTS (SELECT 1 FROM _run_history WHERE run = c.run AND scan_id < c.next_id)
      OR EXISTS (SELECT 1 FROM carried WHERE run = c.run AND next_id < c.next_id);
    DELETE FROM _scan WHERE id IN (SELECT id FROM old_scan);
    DROP TABLE temp.last_scan;
    DROP TABLE temp.old_scan;
    DROP TABLE temp.carried)",
                time);
}

}  // namespace ckptdb::db
