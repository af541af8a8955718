#include "db/writers/shard_record.h"

#include <fmt/format.h>

#include "util/utf8.h"

namespace ckptdb::db {
namespace {

std::vector<ShardNote> load_notes(Connection& shard, std::int64_t root_id) {
  std::vector<ShardNote> notes;
  Statement select = shard.prepare("SELECT kind, path, cause, message FROM _shard_note WHERE root_id = ?");
  for (select.with(root_id); select.step();) {
    notes.push_back({static_cast<ShardNote::Kind>(select.integer(0)), select.path(1),
                     static_cast<Cause>(select.integer(2)), select.path(3)});
  }
  return notes;
}

}  // namespace

void save_shard_record(Connection& shard, const ShardRecord& record) {
  shard.execute("DELETE FROM _shard; DELETE FROM _shard_root; DELETE FROM _shard_note");
  shard.execute("INSERT INTO _shard VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", record.index, record.count, record.depth,
                Path{record.batch}, record.release, record.started_ns, record.seconds, record.full, record.allow_empty,
                record.given_options);
  shard.execute("INSERT OR REPLACE INTO _meta VALUES ('shard', ?)", fmt::format("{}/{}", record.index, record.count));
  Statement add_note = shard.prepare("INSERT INTO _shard_note VALUES (?, ?, ?, ?, ?)");
  for (const auto& [root, met_storage_fault, notes, space] : record.roots) {
    shard.execute("INSERT INTO _shard_root VALUES (NULL, ?, ?, ?)", Path{root.location},
                  Path{model::encode(root.options)}, met_storage_fault);
    const std::int64_t root_id = shard.last_id();
    for (const ShardNote& note : notes) {
      add_note.run(root_id, static_cast<int>(note.kind), Path{note.location}, static_cast<int>(note.cause),
                   Path{note.message});
    }
  }
}

std::optional<ShardRecord> load_shard_record(Connection& index) {
  Statement row = index.prepare(
      "SELECT number, count, depth, batch, release, started_ns, seconds, is_full, allow_empty, given_options FROM "
      "_shard");
  if (!row.step()) return std::nullopt;
  ShardRecord record{.index = static_cast<unsigned>(row.integer(0)),
                     .count = static_cast<unsigned>(row.integer(1)),
                     .depth = static_cast<unsigned>(row.integer(2)),
                     .batch = row.path(3),
                     .release = std::string(row.text(4)),
                     .started_ns = row.integer(5),
                     .seconds = row.real(6).value_or(0),
                     .full = row.integer(7) != 0,
                     .allow_empty = row.integer(8) != 0,
                     .given_options = std::string(row.text(9))};
  Statement roots = index.prepare(R"(
    SELECT r.id, path, options, met_storage_fault, capacity_bytes, free_bytes FROM _shard_root AS r
    LEFT JOIN _scan AS s ON s.id = (SELECT max(id) FROM _scan WHERE root = path) ORDER BY path)");
  while (roots.step()) {
    record.roots.push_back({{roots.path(1), model::decode_options(roots.path(2))},
                            roots.integer(3) != 0,
                            load_notes(index, roots.integer(0))});
    if (!roots.is_null(4)) record.roots.back().space = {roots.integer(4), roots.integer(5)};
  }
  return record;
}

void require_whole_index(Connection& index, const std::string& file) {
  Statement row = index.prepare("SELECT number, count FROM _shard");
  if (!row.step()) return;
  throw Fatal(fmt::format("{} is shard {}/{} of a scan, and only `index --shard` changes it. Name the index with --db",
                          file, row.integer(0), row.integer(1)));
}

bool is_whole_index(Connection& index) {
  return index.prepare("SELECT 1 FROM _scan WHERE NOT EXISTS (SELECT 1 FROM _shard)").integer_for().has_value();
}

}  // namespace ckptdb::db
