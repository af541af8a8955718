#include "report/overview.h"

#include <fmt/core.h>

#include <array>

#include "util/text.h"

namespace ckptdb::report {
namespace {

constexpr std::size_t kMostMoments = 2000;

struct Section {
  std::string_view name;
  std::string_view sql;
};

// total() skips unknown values, so each total comes with a count of them.
constexpr std::array kSections = std::to_array<Section>({
    {"statuses", R"(
      SELECT status, count(*) AS checkpoints, total(file_bytes) AS bytes, count(*) - count(file_bytes) AS unknown
      FROM checkpoints GROUP BY status)"},
    {"totals", R"(
      SELECT (SELECT count(*) FROM runs) AS runs, (SELECT count(DISTINCT root) FROM scans) AS roots,
             total(other_bytes) AS other_bytes, count(*) - count(other_bytes) AS other_unknown
      FROM roots)"},
    // A root whose scans have all failed appears only in `scans`. The oldest successful scan comes first.
    {"roots", R"(
      SELECT root, r.succeeded_at, r.checkpoint_count, r.file_bytes, r.other_bytes, s.started_at, s.seconds, s.status
      FROM (SELECT root, started_at, seconds, status, max(scan_id) FROM scans GROUP BY root) AS s
      LEFT JOIN roots AS r USING (root)
      ORDER BY r.succeeded_at, root LIMIT 500)"},
    {"roles", R"(
      SELECT role AS name, total(logical_bytes) AS bytes, count(*) - count(logical_bytes) AS unknown,
             total(stored_bytes) AS stored_bytes, count(*) - count(stored_bytes) AS stored_unknown
      FROM role_sizes WHERE tensor_count > 0 GROUP BY role ORDER BY bytes DESC)"},
    {"causes", R"(
      SELECT severity, code, count(*) AS problems FROM problems GROUP BY severity, code
      ORDER BY severity != 'error', severity != 'warning', problems DESC, code)"},
    // Each distinct tree is read once, however many items have it.
    {"dtypes", R"(
      SELECT t.dtype AS name, total(1.0 * t.logical_bytes * u.uses) AS bytes,
             count(*) - count(t.logical_bytes) AS unknown
      FROM (SELECT tree_id, count(*) AS uses FROM items GROUP BY tree_id) AS u
      CROSS JOIN tree_tensors AS t USING (tree_id)
      GROUP BY t.dtype ORDER BY bytes DESC LIMIT 200)"},
});

std::string moment_json(const Moment& moment) {
  return fmt::format(R"({{"at":{},"bytes":{},"checkpoints":{},"found_bytes":{},"found_checkpoints":{}}})", moment.at,
                     moment.bytes, moment.checkpoints, moment.found_bytes, moment.found_checkpoints);
}

// Thins the moments evenly, but keeps the first and the last.
std::string moments_json(const std::vector<Moment>& moments) {
  const std::size_t stride = moments.size() / kMostMoments + 1;
  std::vector<std::string> kept;
  for (std::size_t i = 0; i < moments.size(); ++i) {
    if (i % stride == 0 || i + 1 == moments.size()) kept.push_back(moment_json(moments[i]));
  }
  return "[" + joined(kept, ",") + "]";
}

}  // namespace

JsonObject overview_of(db::Connection& index, const History& history) {
  JsonObject overview;
  for (const Section& section : kSections) overview.add(section.name, json_table(index.cached(section.sql).with()));
  overview.add("moments", moments_json(history.moments));
  overview.add("moment_count", std::to_string(history.moments.size()));
  overview.add("baseline", history.baseline ? moment_json(*history.baseline) : "null");
  return overview;
}

}  // namespace ckptdb::report
