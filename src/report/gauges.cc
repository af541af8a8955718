#include "report/gauges.h"

#include <fmt/core.h>

#include <array>

#include "util/utf8.h"

namespace ckptdb::report {
namespace {

// Roots come from `scans`, because `roots` lacks those whose scans have all failed.
constexpr std::string_view kGaugeTables = R"(
  BEGIN;
  CREATE TEMP TABLE by_root AS
  SELECT root AS path, iif(row_number() OVER (ORDER BY r.file_bytes DESC, root) <= ?1, root, '(other)') AS root,
         r.succeeded_at, r.other_bytes, s.started_at, s.seconds, s.status
  FROM (SELECT DISTINCT root FROM scans)
  LEFT JOIN roots AS r USING (root)
  LEFT JOIN (SELECT root, started_at, seconds, status, max(scan_id) FROM scans WHERE scope = root GROUP BY root) AS s
    USING (root);

  CREATE TEMP TABLE by_status AS
  WITH known (status) AS (VALUES ('complete'), ('metadata_only'), ('unreadable'), ('damaged'), ('incomplete'))
  SELECT b.root, c.status, count(*) AS checkpoints, total(file_bytes) AS bytes, count(*) - count(file_bytes) AS unsized
  FROM checkpoints AS c JOIN by_root AS b ON b.path = c.root GROUP BY b.root, c.status
  UNION ALL SELECT root, known.status, 0, 0, 0 FROM by_root, known;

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

std::string prometheus_text(db::Connection& index, std::int64_t most_values) {
  index.execute(kGaugeTables, most_values);
  std::string text;
  for (const Gauge& gauge : kGauges) append_gauge(text, gauge, index);
  return text;
}

}  // namespace ckptdb::report
