#include "db/update/roots.h"

#include <fmt/format.h>

#include "db/connection/schema.h"
#include "db/writers/readings.h"
#include "normalise/labels.h"
#include "util/location.h"
#include "util/utf8.h"

namespace ckptdb::db {
namespace {

void mark_runs_stale(Connection& index, const std::string& root) {
  index.execute_cached(
      fmt::format("INSERT OR IGNORE INTO _stale_place SELECT path FROM _reading WHERE {}", within("path")), Path{root});
  index.execute_cached(
      fmt::format("UPDATE _run SET is_stale = 1 WHERE id IN (SELECT run_id FROM _checkpoint WHERE {})", within("path")),
      Path{root});
}

// The documents are deleted now, because a checkpoint that this scan cannot read would keep them. Clearing the
// fingerprints lets a later scan store the documents again.
void drop_documents(Connection& index, const std::string& root) {
  drop_configs_within(index, root);
  index.execute(fmt::format(R"(
    DELETE FROM _document WHERE checkpoint_id IN (SELECT id FROM _checkpoint WHERE {0})
      OR run_id IN (SELECT id FROM _run WHERE {0});
    DELETE FROM _json WHERE id NOT IN (SELECT json_id FROM _document UNION ALL SELECT json_id FROM _config_file);
    UPDATE _checkpoint SET fingerprint = NULL WHERE {0};
    UPDATE _run SET fingerprint = NULL WHERE {0})",
                            within("path")),
                Path{root});
}

// Works on the runs in temp.stale, which schema/refresh_runs.sql fills.
void name_and_label_runs(Connection& index) {
  Statement& runs = index.cached(
      "SELECT r.id, r.path, t.path, t.options FROM stale CROSS JOIN _run AS r USING (id) JOIN _root AS t ON t.id = "
      "r.root_id");
  for (runs.reset(); runs.step();) {
    const std::int64_t id = runs.integer(0);
    const std::string name(relative_to(runs.text(1), runs.text(2)));
    const model::RootOptions options = model::decode_options(runs.text(3));
    index.cached("UPDATE _run SET name = ?, is_stale = 0, is_judged = 0 WHERE id = ?").run(name, id);
    index.cached("DELETE FROM _label WHERE run_id = ?").run(id);
    for (const auto& [label, value] : normalise::labels_of(name, options.labels)) {
      index.cached("INSERT INTO _label VALUES (?, ?, ?)").run(id, label, valid_utf8(value));
    }
  }
}

}  // namespace

std::vector<Root> load_roots(Connection& index) {
  std::vector<Root> roots;
  Statement select = index.prepare("SELECT path, options FROM _root ORDER BY path");
  while (select.step()) roots.push_back({select.path(0), model::decode_options(select.path(1))});
  return roots;
}

std::int64_t register_root(Connection& index, const Root& root) {
  Statement& earlier = index.cached("SELECT options FROM _root WHERE path = ?");
  const bool had_none = earlier.with(Path{root.location}).step() && model::decode_options(earlier.text(0)).no_documents;
  earlier.reset();
  if (root.options.no_documents && !had_none) drop_documents(index, root.location);
  if (root.options.no_logs)
    index.execute_cached(fmt::format("DELETE FROM _reading WHERE subject = 'logs' AND {}", within("path")),
                         Path{root.location});

  const std::int64_t changes_before = index.total_changes();
  index
      .cached(
          "INSERT INTO _root (path, options) VALUES (?1, ?2) ON CONFLICT DO UPDATE SET options = ?2 WHERE options != "
          "?2")
      .run(Path{root.location}, Path{model::encode(root.options)});
  if (index.total_changes() != changes_before) mark_runs_stale(index, root.location);
  return index.cached("SELECT id FROM _root WHERE path = ?").integer_for(Path{root.location}).value_or(0);
}

void unregister_root(Connection& index, std::int64_t id) {
  index.execute(
      "DELETE FROM _root WHERE id = ?1 AND id NOT IN (SELECT root_id FROM _checkpoint UNION ALL SELECT root_id FROM "
      "_folder)",
      id);
}

void absorb_inner_roots(Connection& index, const std::string& root) {
  const Amount id = index.cached("SELECT id FROM _root WHERE path = ?").integer_for(Path{root});
  if (!id) return;
  index.cached(fmt::format("UPDATE _scan SET root = ?1 WHERE root != ?1 AND {}", within("root"))).run(Path{root});
  // An inner root that could not be read becomes a mount point, so that its rows stay protected while it is empty.
  index.execute_cached(fmt::format(R"(
    INSERT INTO _folder (path, root_id, file_count, file_bytes, disk_bytes, is_mount_point)
    SELECT path, ?2, 0, 0, 0, 1 FROM _root
    WHERE path != ?1 AND {} AND EXISTS (
      SELECT 1 FROM _problem WHERE checkpoint_id IS NULL AND run_id IS NULL
        AND instr(_root.path || '/', rtrim(location, '/') || '/') = 1)
    ON CONFLICT DO UPDATE SET is_mount_point = 1, fingerprint = NULL)",
                                   within("path")),
                       Path{root}, id);
  const std::int64_t changes_before = index.total_changes();
  index.cached(fmt::format("DELETE FROM _root WHERE path != ?1 AND {}", within("path"))).run(Path{root});
  if (index.total_changes() == changes_before) return;
  for (const std::string_view table : {"_checkpoint", "_folder"}) {
    index.execute(fmt::format("UPDATE {} SET root_id = ?2 WHERE {}", table, within("path")), Path{root}, id);
  }
  mark_runs_stale(index, root);
}

void refresh_runs(Connection& index, const std::string& root, Amount scan_id) {
  index.execute_cached(embedded(schema_files(), "refresh_runs.sql"), Path{root}, Path{parent_of(root)}, scan_id);
  name_and_label_runs(index);
}

bool was_ever_scanned(Connection& index, const std::string& root) {
  return index.prepare("SELECT 1 FROM _scan WHERE root = ?").integer_for(Path{root}).has_value();
}

void forget_root(Connection& index, const std::string& root) {
  if (index.prepare("SELECT 1 FROM _root WHERE path = ?").integer_for(Path{root})) {
    for (const std::string_view table : {"_checkpoint", "_folder", "_verdict", "_reading", "_removed"}) {
      index.execute(fmt::format("DELETE FROM {} WHERE {}", table, within("path")), Path{root});
    }
    index.execute(fmt::format("DELETE FROM _problem WHERE checkpoint_id IS NULL AND {}", within("location")),
                  Path{root});
    refresh_runs(index, root, std::nullopt);
  }
  index.execute(R"(
    DELETE FROM _run_history WHERE scan_id IN (SELECT id FROM _scan WHERE root = ?1);
    DELETE FROM _problem WHERE checkpoint_id IS NULL AND location = ?1;
    DELETE FROM _finding WHERE run_id IS NULL AND expires_at IS NOT NULL AND instr(location || '/', rtrim(?1, '/') || '/') = 1;
    DELETE FROM _scan WHERE root = ?1;
    DELETE FROM _root WHERE path = ?1)",
                Path{root});
}

std::optional<std::string> indexed_checkpoint_around(Connection& index, std::string_view location) {
  for (; !is_top(location); location = parent_of(location)) {
    if (index.cached("SELECT 1 FROM _checkpoint WHERE path = ?").integer_for(Path{location}))
      return std::string(location);
  }
  return std::nullopt;
}

void drop_unused_rows(Connection& index) {
  index.execute(R"(
    DELETE FROM _tree WHERE NOT EXISTS (SELECT 1 FROM _item WHERE tree_id = _tree.id)
      AND id NOT IN (SELECT tree_id FROM _value_set);
    DELETE FROM _json WHERE id NOT IN (SELECT json_id FROM _document UNION ALL SELECT json_id FROM _config_file))");
  analyze(index);
}

}  // namespace ckptdb::db
