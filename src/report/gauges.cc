#include "report/gauges.h"

#include <fmt/format.h>

#include <array>

#include "report/reclaimable.h"
#include "report/root_states.h"
#include "util/utf8.h"

namespace ckptdb::report {
namespace {

constexpr std::string_view kGaugeTables = R"(
  CREATE TEMP TABLE by_root AS
  SELECT root AS path, iif(row_number() OVER (ORDER BY r.bytes - r.other_bytes DESC, root) <= ?1, root, '(other)') AS root,
         r.succeeded_at, r.other_bytes, r.state, r.is_lower_bound, s.started_at, s.seconds, s.status,
         r.trash_bytes, r.capacity_bytes, r.free_bytes, r.days_until_full
  FROM root_states AS r
  LEFT JOIN (SELECT root, started_at, seconds, status, max(scan_id) FROM scans WHERE scope = root GROUP BY root) AS s
    USING (root);
  CREATE INDEX temp.by_root_path ON by_root (path);

  CREATE TEMP TABLE by_finding AS
  SELECT coalesce(b.root, '(other)') AS root, severity, code, count(*) AS findings, max(first_seen_at) AS first_seen_at
  FROM findings AS f LEFT JOIN by_root AS b ON b.path = coalesce(f.root, f.location) GROUP BY 1, 2, 3;

  CREATE TEMP TABLE by_scrub AS
  SELECT b.root, c.scrubbed_at IS NOT NULL AS is_scrubbed, count(*) AS checkpoints, total(c.file_bytes) AS bytes,
         min(c.scrubbed_at) AS scrubbed_at
  FROM checkpoints AS c JOIN by_root AS b ON b.path = c.root WHERE c.status = 'complete' AND c.tensor_count > 0
  GROUP BY 1, 2
  UNION ALL SELECT root, column1, 0, 0, NULL FROM by_root, (VALUES (0), (1));

  CREATE TEMP TABLE by_reclaimable AS
  SELECT b.root, x.reason != 'optimizer' AS checkpoints, x.freed_bytes AS bytes
  FROM reclaimable AS x CROSS JOIN checkpoints AS c USING (checkpoint_id) JOIN by_root AS b ON b.path = c.root
  UNION ALL SELECT root, 0, 0 FROM by_root;

  CREATE TEMP TABLE by_status AS
  WITH known (status) AS (VALUES ('complete'), ('metadata_only'), ('unreadable'), ('damaged'), ('incomplete'))
  SELECT b.root, c.status, count(*) AS checkpoints, total(file_bytes) AS bytes, count(*) - count(file_bytes) AS unsized,
         sum(is_good) AS good
  FROM checkpoints AS c JOIN by_root AS b ON b.path = c.root GROUP BY b.root, c.status
  UNION ALL SELECT root, known.status, 0, 0, 0, 0 FROM by_root, known;

  CREATE TEMP TABLE by_label AS
  WITH sums AS MATERIALIZED (
    SELECT c.root, l.name, l.value, count(*) AS checkpoints, total(c.file_bytes) AS bytes
    FROM labels AS l JOIN checkpoints AS c USING (run) GROUP BY c.root, l.name, l.value),
  places AS (
    SELECT name, value, row_number() OVER (PARTITION BY name ORDER BY total(bytes) DESC, value) AS place
    FROM sums GROUP BY name, value)
  SELECT b.root, name AS label, iif(place <= ?1, value, '(other)') AS value, checkpoints, bytes
  FROM sums JOIN places USING (name, value) JOIN by_root AS b ON b.path = sums.root)";

struct Gauge {
  std::string_view name;
  std::string_view help;
  std::string_view sql;  // The labels, then the value. A row whose value is NULL is left out.
};

constexpr std::array kGauges = std::to_array<Gauge>({
    {"last_success_timestamp_seconds", "When the last scan that read all of the root started. Absent if none has.",
     "SELECT root, iif(count(*) = count(succeeded_at), min(succeeded_at), NULL) FROM by_root GROUP BY root"},
    {"last_scan_timestamp_seconds", "When the last scan of the whole root started, whatever its outcome.",
     "SELECT root, min(started_at) FROM by_root GROUP BY root"},
    {"last_scan_duration_seconds", "How long that scan took.", "SELECT root, max(seconds) FROM by_root GROUP BY root"},
    {"last_scan_status", "1 for the outcome of that scan, else 0.",
     R"(WITH known (status) AS (VALUES ('ok'), ('partial'), ('failed'))
        SELECT root, known.status, max(by_root.status IS known.status) FROM by_root, known GROUP BY 1, 2)"},
    {"checkpoints", "Checkpoints in the index.", "SELECT root, status, sum(checkpoints) FROM by_status GROUP BY 1, 2"},
    {"checkpoint_bytes", "Length of the files of the checkpoints whose size is known.",
     "SELECT root, status, total(bytes) FROM by_status GROUP BY 1, 2"},
    {"unsized_checkpoints", "Checkpoints whose size is unknown.",
     "SELECT root, sum(unsized) FROM by_status GROUP BY 1"},
    {"other_bytes", "Length of the files that are in no checkpoint.",
     "SELECT root, iif(count(*) = count(other_bytes), total(other_bytes), NULL) FROM by_root GROUP BY root"},
    {"label_checkpoints", "Checkpoints in the runs that have this value for this label.",
     "SELECT root, label, value, sum(checkpoints) FROM by_label GROUP BY 1, 2, 3"},
    {"label_bytes", "Length of the files of those checkpoints whose size is known.",
     "SELECT root, label, value, total(bytes) FROM by_label GROUP BY 1, 2, 3"},
    {"root_missing", "1 if the root is missing, empty or cannot be read at all, else 0. Its other gauges are then old.",
     "SELECT root, max(state = 'failed') FROM by_root GROUP BY root"},
    {"bytes_are_lower_bound", "1 if some of the root could not be read, so that its sizes may be too low, else 0.",
     "SELECT root, max(is_lower_bound) FROM by_root GROUP BY root"},
    {"findings", "Rows of the findings view. A cause with none has no series.",
     "SELECT root, severity, code, findings FROM by_finding"},
    {"newest_finding_timestamp_seconds", "When the newest of those findings was first seen.",
     "SELECT root, severity, code, first_seen_at FROM by_finding"},
    {"errors", "Findings that make `ckptdb check` fail.",
     R"(SELECT root, sum(findings) FROM (SELECT root, findings FROM by_finding WHERE severity = 'error'
        UNION ALL SELECT root, 0 FROM by_root) GROUP BY root)"},
    {"experiments", "Experiments in the index.",
     R"(SELECT b.root, total(e.experiments) FROM by_root AS b
        LEFT JOIN (SELECT root, count(*) AS experiments FROM experiments GROUP BY root) AS e ON e.root = b.path GROUP BY 1)"},
    {"experiment_states", "Experiments by what their jobs are doing. A state with none has no series.",
     R"(SELECT b.root, e.state, total(e.experiments) FROM by_root AS b JOIN (
          SELECT root, coalesce(state, 'unknown') AS state, count(*) AS experiments FROM experiments GROUP BY 1, 2
        ) AS e ON e.root = b.path GROUP BY 1, 2)"},
    {"good_checkpoints", "Checkpoints that training can resume from.",
     "SELECT root, sum(good) FROM by_status GROUP BY 1"},
    {"scrubbed_checkpoints", "Complete checkpoints whose values `ckptdb scrub` has read.",
     "SELECT root, sum(checkpoints) FROM by_scrub WHERE is_scrubbed GROUP BY 1"},
    {"scrubbed_bytes", "Length of their files.",
     "SELECT root, total(bytes) FROM by_scrub WHERE is_scrubbed GROUP BY 1"},
    {"unscrubbed_checkpoints", "Complete checkpoints with tensors whose values it has yet to read.",
     "SELECT root, sum(checkpoints) FROM by_scrub WHERE NOT is_scrubbed GROUP BY 1"},
    {"unscrubbed_bytes", "Length of their files.",
     "SELECT root, total(bytes) FROM by_scrub WHERE NOT is_scrubbed GROUP BY 1"},
    {"oldest_scrub_timestamp_seconds",
     "When the values that have gone longest without a scrub were read. Absent if none was.",
     "SELECT root, min(scrubbed_at) FROM by_scrub GROUP BY 1"},
    {"reclaimable_checkpoints",
     "What `ckptdb reclaim` would list under the same rules, if storage is still as indexed.",
     "SELECT root, sum(checkpoints) FROM by_reclaimable GROUP BY 1"},
    {"reclaimable_bytes", "What deleting them, and any optimizer state that it would list, would free.",
     "SELECT root, total(bytes) FROM by_reclaimable GROUP BY 1"},
    {"trash_bytes", "Length of the files that `ckptdb-prune purge` has yet to delete.",
     "SELECT root, total(trash_bytes) FROM by_root GROUP BY root"},
    {"capacity_bytes", "The size of the root's file system. Absent for a bucket.",
     "SELECT root, capacity_bytes FROM by_root WHERE root = path"},
    {"free_bytes", "What users could still write to it at the last scan.",
     "SELECT root, free_bytes FROM by_root WHERE root = path"},
    {"days_until_full", "Days from the last scan until it is full, at its recent rate. Absent if it is not filling up.",
     "SELECT root, min(days_until_full) FROM by_root GROUP BY root"},
});

std::string label_text(std::string_view value) {
  std::string text;
  for (const char c : valid_utf8(value)) {
    if (c == '\\' || c == '"' || c == '\n') text += '\\';
    text += c == '\n' ? 'n' : c;
  }
  return text;
}

void append_gauge(std::string& text, const Gauge& gauge, db::Connection& index) {
  text += fmt::format("# HELP ckptdb_{0} {1}\n# TYPE ckptdb_{0} gauge\n", gauge.name, gauge.help);
  db::Statement select = index.prepare(gauge.sql);
  const int labels = select.column_count() - 1;
  while (select.step()) {
    const std::optional<double> value = select.real(labels);
    if (!value) continue;
    text += fmt::format("ckptdb_{}", gauge.name);
    for (int i = 0; i < labels; ++i) {
      text += fmt::format("{}{}=\"{}\"", i == 0 ? '{' : ',', select.column_name(i), label_text(select.text(i)));
    }
    text += fmt::format("}} {}\n", *value);
  }
}

}  // namespace

std::string prometheus_text(db::Connection& index, std::int64_t most_values, const analysis::ReclaimRequest& reclaim) {
  index.execute("BEGIN");
  list_root_states(index);
  list_reclaimable(index, analysis::ReclaimPlanner(index, analysis::Scope{}), reclaim);
  index.execute(kGaugeTables, most_values);
  std::string text;
  for (const Gauge& gauge : kGauges) append_gauge(text, gauge, index);
  return text;
}

}  // namespace ckptdb::report
