#include "db/update/known.h"

#include <fmt/format.h>

#include <algorithm>

#include "db/writers/readings.h"
#include "model/frameworks.h"
#include "model/words.h"
#include "util/location.h"
#include "util/utf8.h"

namespace ckptdb::db {

KnownRows::KnownRows(Statement& select) {
  while (select.step()) {
    const std::string_view path = select.text(1);
    const bool is_escaped = path.find('\\') != std::string_view::npos;
    rows_.try_emplace(is_escaped ? hash_of(unescape_bytes(path)) : hash_of(path), select.integer(0), select.amount(2),
                      select.integer(3) != 0);
  }
}

KnownRows::Row* KnownRows::find(std::string_view location) {
  const auto found = rows_.find(hash_of(location));
  return found != rows_.end() ? &found->second : nullptr;
}

bool KnownRows::see(std::string_view location, model::Fingerprint fingerprint) {
  Row* row = find(location);
  if (row == nullptr) return false;
  row->was_seen = true;
  return row->fingerprint == fingerprint;
}

std::vector<std::int64_t> KnownRows::unseen_ids() const {
  std::vector<std::int64_t> ids;
  for (const auto& [hash, row] : rows_) {
    if (!row.was_seen) ids.push_back(row.id);
  }
  std::sort(ids.begin(), ids.end());
  return ids;
}

const model::SampledSteps* KnownReadings::sampled_steps(std::int64_t id) const {
  const auto found = thinned.find(id);
  return found != thinned.end() ? &found->second : nullptr;
}

const model::Bookmarks& KnownReadings::bookmarks_of(const KnownRows::Row* row) const {
  static const model::Bookmarks none;
  const auto found = row != nullptr ? bookmarks.find(row->id) : bookmarks.end();
  return found != bookmarks.end() ? found->second : none;
}

namespace {

KnownReadings load_readings(Connection& index, const std::string& root, const std::string& scope, bool is_trusted) {
  constexpr int kMostLevels = 5;
  std::string top = scope;
  std::string experiment;
  for (int level = 0; level < kMostLevels && top.size() > root.size(); ++level) {
    const std::string_view name = name_of(top);
    const bool is_its_own = model::is_log_directory(name) || model::is_split_directory(name) ||
                            name == model::kHydraDirectory || words::kTrackerDirectory.has(name) ||
                            index.cached("SELECT 1 FROM _run WHERE path = ?1 AND experiment = ?2")
                                .integer_for(Path{top}, Path{parent_of(top)});
    top = parent_of(top);
    if (experiment.empty() && is_its_own &&
        index.cached("SELECT 1 FROM _experiment WHERE path = ?").integer_for(Path{top}))
      experiment = top;
  }
  const auto load = [&](std::string_view subject) {
    Statement& select = index.cached(fmt::format(
        "SELECT id, path, iif(?3, fingerprint, NULL), 0 FROM _reading WHERE {} AND subject = ?2", within("path")));
    return KnownRows(select.with(Path{top}, subject, is_trusted));
  };
  KnownReadings known{.configs = load("configs"), .logs = load("logs"), .experiment_above_scope = experiment};
  Statement& row = index.cached(
      fmt::format("SELECT {} FROM _reading AS s WHERE {} AND exact_from NOT NULL", kReadingColumns, within("path")));
  for (row.with(Path{top}); row.step();) known.thinned.emplace(row.integer(0), reading_in(row).sampled);
  Statement& log =
      index.cached(fmt::format("SELECT reading_id, name, bookmark FROM _log CROSS JOIN _reading ON id = reading_id "
                               "WHERE bookmark NOT NULL AND ?2 AND {}",
                               within("path")));
  for (log.with(Path{top}, is_trusted); log.step();) known.bookmarks[log.integer(0)].emplace(log.text(1), log.text(2));
  return known;
}

KnownArchive load_archive(Connection& index, const std::string& location, Known& known) {
  KnownArchive archive;
  for (const auto& [table, rows] : {std::pair{"_checkpoint", &known.checkpoints},
                                    {"_folder", &known.folders},
                                    {"_verdict", &known.sniffs},
                                    {"_reading", &known.readings.configs},
                                    {"_reading", &known.readings.logs}}) {
    Statement& select = index.cached(fmt::format("SELECT path FROM {} WHERE {}", table, within("path")));
    for (select.with(Path{location}); select.step();) {
      if (KnownRows::Row* row = rows->find(select.path(0))) archive.rows.push_back(row);
    }
  }
  Statement& totals = index.cached("SELECT count(*), checked_sum(file_bytes) FROM _checkpoint WHERE " + within("path"));
  for (totals.with(Path{location}); totals.step();)
    std::tie(archive.checkpoint_count, archive.checkpoint_bytes) = std::pair(totals.integer(0), totals.integer(1));
  return archive;
}

}  // namespace

Known load_known(Connection& index, const std::string& root, const std::string& scope, std::int64_t trusted_since) {
  const auto load = [&](std::string_view table, std::string_view read_in, std::string_view flag) {
    Statement& select =
        index.cached(fmt::format("SELECT id, path, iif({} >= ?2, fingerprint, NULL), {} FROM {} WHERE {}", read_in,
                                 flag, table, within("path")));
    return KnownRows(select.with(Path{scope}, trusted_since));
  };
  Known known{load("_checkpoint", "read_in", "0"),
              load("_run", "0", "0"),
              load("_folder", "0", "0"),
              load("_verdict", "0", "is_item"),
              load_readings(index, root, scope, trusted_since == 0),
              {scope}};
  Statement& anchors = index.cached(fmt::format(
      "SELECT path FROM _folder WHERE is_mount_point AND {0} UNION SELECT path FROM _root WHERE {0}", within("path")));
  for (anchors.with(Path{scope}); anchors.step();) {
    if (anchors.path(0) != scope) known.anchors.push_back(anchors.path(0));
  }
  Statement& archives = index.cached("SELECT path FROM _folder WHERE is_archive AND " + within("path"));
  for (archives.with(Path{scope}); archives.step();)
    known.archives.emplace(archives.path(0), load_archive(index, archives.path(0), known));
  known.scope_is_mount_point =
      index.cached("SELECT is_mount_point FROM _folder WHERE path = ?").integer_for(Path{scope}) == 1;
  return known;
}

std::vector<model::Link> load_followed_links(Connection& index) {
  Statement select = index.prepare(R"(
    SELECT k.path, k.target FROM _link AS k
    WHERE k.holder < 0
      AND EXISTS (SELECT 1 FROM _checkpoint WHERE path = k.path OR (path >= k.path || '/' AND path < k.path || '0'))
      AND NOT EXISTS (SELECT 1 FROM _root WHERE instr(k.target || '/', rtrim(path, '/') || '/') = 1))");
  std::vector<model::Link> links;
  while (select.step()) links.push_back({select.path(0), select.path(1)});
  return links;
}

}  // namespace ckptdb::db
