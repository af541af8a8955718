#include "report/overview.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <vector>

#include "analysis/space/space.h"

namespace ckptdb::report {
namespace {

constexpr std::size_t kMostMoments = 2000;
constexpr std::size_t kMostShares = 200;

struct Section {
  std::string_view name;
  std::string_view sql;
};

constexpr std::array kSections = std::to_array<Section>({
    {"totals", R"(
      SELECT *, (SELECT count(*) FROM ranked_experiments) AS experiments, (SELECT count(*) FROM ranked_folders) AS folders
      FROM (SELECT count(*) AS roots, total(state != 'ok') AS failing_roots, total(trash_bytes) AS trash_bytes,
                   iif(count(*) = count(succeeded_at), min(succeeded_at), NULL) AS succeeded_at FROM root_states),
           (SELECT total(is_good) AS good, total(status = 'complete' AND tensor_count > 0) AS scrubbable,
                   total(status = 'complete' AND tensor_count > 0 AND is_scrubbed) AS scrubbed FROM listed))"},
    {"roots", R"(
      SELECT r.*, s.started_at, s.seconds FROM root_states AS r
      LEFT JOIN (SELECT root, started_at, seconds, max(scan_id) FROM scans GROUP BY root) AS s USING (root)
      ORDER BY r.state = 'ok', r.succeeded_at, root LIMIT 500)"},
    {"owners", R"(
      SELECT owner, count(*) AS paths, total(freed_bytes) AS bytes FROM ranked_paths GROUP BY owner ORDER BY bytes DESC, owner)"},
    {"fullest", R"(
      SELECT root, capacity_bytes, free_bytes, days_until_full FROM root_states WHERE capacity_bytes AND state != 'failed'
      ORDER BY days_until_full NULLS LAST, 1.0 * free_bytes / capacity_bytes LIMIT 1)"},
    {"causes", R"(
      SELECT severity, code, count(*) AS findings FROM ranked_findings GROUP BY severity, code ORDER BY min(number))"},
});

std::string moment_json(const Moment& moment) {
  return fmt::format(R"({{"at":{},"bytes":{},"checkpoints":{},"found_bytes":{}}})", moment.at, moment.bytes,
                     moment.checkpoints, moment.found_bytes);
}

// Thins the moments evenly, but keeps the first and the last.
std::string moments_json(const std::vector<Moment>& moments) {
  const std::size_t stride = moments.size() / kMostMoments + 1;
  std::vector<std::string> kept;
  for (std::size_t i = 0; i < moments.size(); ++i) {
    if (i % stride == 0 || i + 1 == moments.size()) kept.push_back(moment_json(moments[i]));
  }
  return json_list(kept);
}

std::string share_json(const analysis::SpaceShare& share) {
  return fmt::format(R"({{"name":{},"note":{},"checkpoints":{},"bytes":{},"other_bytes":{},"is_lower_bound":{}}})",
                     share.value ? json_of(*share.value) : "null", json_of(std::string(share.note)),
                     json_of(share.checkpoint_count), share.file_bytes, share.other_bytes, share.is_lower_bound);
}

// These are the very figures of `du`.
void add_space(JsonObject& overview, db::Connection& index) {
  JsonObject shares;
  analysis::Space space;
  for (const std::string key : {"format", "role", "dtype", "status"}) {
    space = analysis::measure_space(index, analysis::Scope{}, analysis::SpaceKey::parse(key));
    space.shares.resize(std::min(space.shares.size(), kMostShares));
    std::vector<std::string> rows;
    for (const analysis::SpaceShare& share : space.shares) rows.push_back(share_json(share));
    shares.add(key, json_list(rows));
  }
  overview.add("shares", shares.text()).add("space", share_json(space.total));
}

}  // namespace

JsonObject overview_of(db::Connection& index, const History& history) {
  JsonObject overview;
  for (const Section& section : kSections) overview.add(section.name, json_table(index.cached(section.sql).with()));
  add_space(overview, index);
  overview.add("moments", moments_json(history.moments));
  overview.add("moment_count", std::to_string(history.moments.size()));
  return overview;
}

}  // namespace ckptdb::report
