#include "db/writer.h"

#include <algorithm>
#include <cmath>

#include "model/problem_codes.h"
#include "util/location.h"
#include "util/utf8.h"

namespace ckptdb::db {
namespace {

model::Text non_finite_name(double value) {
  if (std::isnan(value)) return "nan";
  if (std::isinf(value)) return value > 0 ? "inf" : "-inf";
  return std::nullopt;
}

std::optional<std::string> as_utf8(const std::optional<std::string>& text) {
  return text ? std::optional(valid_utf8(*text)) : std::nullopt;
}

}  // namespace

void add_problem(Connection& index, const model::Problem& problem, Amount checkpoint_id, Amount run_id) {
  index.cached("INSERT INTO _problem VALUES (?, ?, ?, ?, ?, ?)")
      .run(checkpoint_id, run_id, Path{problem.location}, to_string(problem.severity), to_string(problem.code),
           valid_utf8(problem.message));
}

void Writer::put(const model::Record& found) {
  std::visit([this](const auto& record) { store(record); }, found);
}

std::int64_t Writer::stale_run_id(std::string_view location) {
  if (const auto found = stale_runs_.find(location); found != stale_runs_.end()) return found->second;
  index_.cached("INSERT INTO _run (path) VALUES (?) ON CONFLICT DO UPDATE SET is_stale = 1").run(Path{location});
  const Amount id = index_.cached("SELECT id FROM _run WHERE path = ?").integer_for(Path{location});
  return stale_runs_.emplace(location, id.value_or(0)).first->second;
}

void Writer::store(const model::Checkpoint& checkpoint) {
  const Amount known_id =
      index_.cached("SELECT id FROM _checkpoint WHERE path = ?").integer_for(Path{checkpoint.location});
  Ids ids{stale_run_id(parent_of(checkpoint.location)), known_id.value_or(0)};
  if (known_id) index_.cached("DELETE FROM _problem WHERE checkpoint_id = ?").run(ids.checkpoint);

  // A fault proves nothing about the data, so what was known of it stays.
  const bool keeps_rows =
      known_id && checkpoint.health.met_storage_fault && checkpoint.health.status >= model::Status::unreadable;
  if (keeps_rows) {
    index_.execute(
        "UPDATE _checkpoint SET changed_in = iif(status = ?2, changed_in, ?3), status = ?2, fingerprint = NULL WHERE "
        "id = ?1;"
        "UPDATE _item SET status = 'unreadable' WHERE checkpoint_id = ?1",
        ids.checkpoint, to_string(checkpoint.health.status), serial_);
    for (const model::Item& item : checkpoint.items) {
      index_.cached("UPDATE _item SET status = ? WHERE checkpoint_id = ? AND path = ?")
          .run(to_string(std::max(item.status, model::Status::unreadable)), ids.checkpoint, Path{item.location});
    }
  } else {
    if (known_id) clear_parts(checkpoint, ids);
    store_row(checkpoint, ids);
    for (const model::Item& item : checkpoint.items) items_.add(ids.checkpoint, item);
    add_users_data(checkpoint, ids);
    add_links(checkpoint.links, ids.checkpoint);
  }
  for (const model::Problem& problem : checkpoint.health.problems) add_problem(index_, problem, ids.checkpoint);
}

void Writer::clear_parts(const model::Checkpoint& checkpoint, Ids ids) {
  index_.cached("DELETE FROM _item WHERE checkpoint_id = ?").run(ids.checkpoint);
  index_.cached("DELETE FROM _link WHERE holder = ?").run(ids.checkpoint);
  if (checkpoint.health.met_storage_fault) return;
  index_.cached("DELETE FROM _metric WHERE checkpoint_id = ?").run(ids.checkpoint);
  index_.cached("DELETE FROM _document WHERE run_id = ? AND checkpoint_id = ?").run(ids.run, ids.checkpoint);
}

void Writer::store_row(const model::Checkpoint& checkpoint, Ids& ids) {
  constexpr std::string_view kInsert = R"(
    INSERT INTO _checkpoint (fingerprint, status, owner, saved_at, save_seconds, file_count, file_bytes, disk_bytes,
      storage_class, architecture, tensor_count, param_count, min_param_count, logical_bytes, stored_bytes, root_id,
      step, series, read_in, changed_in, added_in, path, run_id, first_seen_at)
    VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11, ?12, ?13, ?14, ?15, ?16, ?17, ?18, ?19, ?19, ?19, ?20, ?21, ?22))";
  constexpr std::string_view kUpdate = R"(
    UPDATE _checkpoint SET (fingerprint, status, owner, saved_at, save_seconds, file_count, file_bytes, disk_bytes,
      storage_class, architecture, tensor_count, param_count, min_param_count, logical_bytes, stored_bytes, root_id,
      step, series, read_in)
    = (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11, ?12, ?13, ?14, ?15, ?16, ?17, ?18, ?19),
      changed_in = iif(coalesce(fingerprint = ?1, 1) AND (status, saved_at, file_bytes) IS (?2, ?4, ?7), changed_in, ?19)
    WHERE path = ?20)";
  const model::Sizes sizes = checkpoint.sizes();
  const bool is_new = ids.checkpoint == 0;
  index_.cached(is_new ? kInsert : kUpdate)
      .run(checkpoint.fingerprint, Borrowed{to_string(checkpoint.health.status)}, as_utf8(checkpoint.owner),
           checkpoint.saved_at, checkpoint.save_seconds, checkpoint.files.count, checkpoint.files.bytes,
           checkpoint.files.disk_bytes, as_utf8(checkpoint.storage_class), checkpoint.architecture(),
           sizes.tensor_count, sizes.param_count, sizes.min_param_count, sizes.logical_bytes, sizes.stored_bytes,
           root_id_, checkpoint.step, Borrowed{checkpoint.series}, serial_, Path{checkpoint.location}, ids.run,
           started_at_);
  if (is_new) ids.checkpoint = index_.last_id();
}

void Writer::add_users_data(const model::Checkpoint& checkpoint, Ids ids) {
  for (const model::Metric& metric : checkpoint.metrics) {
    const model::Text non_finite = non_finite_name(metric.value);
    index_.cached("INSERT OR REPLACE INTO _metric VALUES (?, ?, ?, ?)")
        .run(ids.checkpoint, Borrowed{metric.name}, non_finite ? std::nullopt : std::optional(metric.value),
             Borrowed{non_finite});
  }
  add_documents(checkpoint.documents, ids);
}

void Writer::add_documents(const std::vector<model::Document>& documents, Ids ids) {
  for (const model::Document& document : documents) {
    const std::string identity = identity_text(hash_of(document.json));
    index_.cached("INSERT OR IGNORE INTO _json VALUES (NULL, ?, ?)").run(identity, Borrowed{document.json});
    index_.cached("INSERT OR REPLACE INTO _document SELECT ?, ?, ?, id FROM _json WHERE identity = ?")
        .run(ids.run, ids.checkpoint, document.name, identity);
  }
}

void Writer::add_links(const std::vector<model::Link>& links, std::int64_t holder) {
  for (const model::Link& link : links) {
    index_.cached("INSERT OR REPLACE INTO _link VALUES (?, ?, ?)").run(holder, Path{link.location}, Path{link.target});
  }
}

void Writer::store(const model::Run& run) {
  const std::int64_t id = stale_run_id(run.location);
  index_.cached("UPDATE _run SET owner = coalesce(?, owner), fingerprint = ? WHERE id = ?")
      .run(as_utf8(run.owner), run.fingerprint, id);
  index_.cached("DELETE FROM _problem WHERE checkpoint_id IS NULL AND run_id = ?").run(id);
  // Without a fingerprint, not all of them could be read.
  if (run.fingerprint) index_.cached("DELETE FROM _document WHERE run_id = ? AND checkpoint_id = 0").run(id);
  add_documents(run.documents, {id, 0});
  for (const model::Problem& problem : run.problems) add_problem(index_, problem, std::nullopt, id);
}

void Writer::store(const model::Folder& folder) {
  // The id stays, since the scan knows the row by it.
  const Amount known_id = index_.cached("SELECT id FROM _folder WHERE path = ?").integer_for(Path{folder.location});
  if (known_id) index_.cached("DELETE FROM _folder WHERE id = ?").run(known_id);
  index_.cached("INSERT INTO _folder VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)")
      .run(known_id, Path{folder.location}, root_id_, folder.fingerprint, as_utf8(folder.owner), folder.files.count,
           folder.files.bytes, folder.files.disk_bytes, folder.is_mount_point);
  add_links(folder.links, -index_.last_id());
}

void Writer::store(const model::SniffResult& sniff) {
  index_
      .cached("INSERT INTO _verdict VALUES (NULL, ?1, ?2, ?3) ON CONFLICT DO UPDATE SET fingerprint = ?2, is_item = ?3")
      .run(Path{sniff.location}, sniff.fingerprint, sniff.is_item);
}

}  // namespace ckptdb::db
