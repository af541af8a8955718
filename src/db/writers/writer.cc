#include "db/writers/writer.h"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <utility>

#include "db/connection/sqlite.h"
#include "db/writers/readings.h"
#include "db/writers/tree_writer.h"
#include "model/checkpoint.h"
#include "model/problem_codes.h"
#include "util/location.h"
#include "util/text.h"
#include "util/utf8.h"

namespace ckptdb::db {
namespace {

// These two are part of the file format: see _stored in schema/migrations/0001_tables.sql.
constexpr std::size_t kSizesPerRow = 64;
constexpr int kRowNumberBits = 20;

// Each row is one byte for the width of its fields, and then the fields. A row with no known size has the width 0.
std::string as_stored_rows(std::span<const Amount> sizes) {
  std::string rows;
  for (std::size_t first = 0; first < sizes.size(); first += kSizesPerRow) {
    const std::span<const Amount> row = sizes.subspan(first, std::min(kSizesPerRow, sizes.size() - first));
    std::int64_t largest = -1;
    for (const Amount& size : row) largest = std::max(largest, size.value_or(-1));
    const std::size_t width = largest < 0 ? 0 : fmt::format_int(largest).size();
    rows += static_cast<char>(width);
    if (width == 0) continue;
    rows.append(row.size() * width, ' ');
    char* field = rows.data() + rows.size() - row.size() * width;
    for (const Amount& size : row) {
      *field = '-';
      if (size) std::to_chars(field, field + width, *size);
      field += width;
    }
  }
  return rows;
}

void add_stored_rows(Connection& index, std::int64_t item_id, std::string_view rows) {
  Statement& insert = index.cached("INSERT INTO _stored VALUES (?, ?, ?)");
  for (std::int64_t id = item_id << kRowNumberBits; !rows.empty(); ++id) {
    const std::size_t width = static_cast<unsigned char>(rows.front());
    const std::string_view fields = rows.substr(1, width * kSizesPerRow);
    if (width > 0) insert.run(id, width, Blob{fields});
    rows.remove_prefix(1 + fields.size());
  }
}

Borrowed unless_empty(std::string_view text) { return {text.empty() ? std::nullopt : std::optional(text)}; }

void add_imports(Connection& index, std::int64_t item_id, const model::Imports& imports) {
  if (imports.is_allowed.empty()) return;
  std::string names;
  for (const auto& [name, is_allowed] : imports.is_allowed) {
    names += names.empty() ? '{' : ',';
    append_json_string(names, name);
    names += is_allowed ? ":1" : ":0";
  }
  names += '}';
  const std::string_view obstacle = to_string(imports.obstacle);
  const std::string identity = identity_text(Hasher().add(names).add(obstacle).finish());
  Amount set_id = index.cached("SELECT id FROM _import_set WHERE identity = ?").integer_for(identity);
  if (!set_id) {
    index.cached("INSERT INTO _import_set VALUES (NULL, ?, ?, ?)")
        .run(identity, Borrowed{names}, unless_empty(obstacle));
    set_id = index.last_id();
  }
  index.cached("INSERT INTO _item_imports VALUES (?, ?)").run(item_id, set_id);
}

void add_item(Connection& index, std::int64_t checkpoint_id, const model::Item& item, Amount tree_id) {
  const model::Sizes sizes = item.sizes();
  index.cached("INSERT INTO _item VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, NULL, ?)")
      .run(checkpoint_id, Path{item.location}, Borrowed{item.name}, Borrowed{to_string(item.status)},
           Borrowed{item.format}, tree_id, sizes.tensor_count, sizes.param_count, sizes.min_param_count,
           sizes.logical_bytes, sizes.stored_bytes, item.stamp, item.data_files.stamp, item.data_files.id,
           item.data_files.modified_ns, item.file_bytes);
  const std::int64_t item_id = index.last_id();
  add_imports(index, item_id, item.imports);
  if (!item.tree) return;

  add_stored_rows(index, item_id, item.stored_rows);
  for (std::size_t role = 0; role < item.stored_by_role.size(); ++role) {
    const model::RoleTotal& total = item.tree->totals[role];
    if (total.tensor_count == 0) continue;
    index.cached("INSERT INTO _role_size VALUES (?, ?, ?, ?, ?, ?, ?)")
        .run(checkpoint_id, item_id, Borrowed{model::kRoleNames[role]}, total.tensor_count, total.elements,
             total.logical_bytes, item.stored_by_role[role]);
  }
}

std::optional<std::string> as_utf8(const std::optional<std::string>& text) {
  return text ? std::optional(valid_utf8(*text)) : std::nullopt;
}

template <typename T>
std::pair<std::string_view, T> column(std::string_view name, T value) {
  return {name, std::move(value)};
}

}  // namespace

model::Text non_finite_name(double value) {
  if (std::isnan(value)) return "nan";
  if (std::isinf(value)) return value > 0 ? "inf" : "-inf";
  return std::nullopt;
}

std::int64_t json_id(Connection& index, const std::string& json) {
  const std::string identity = identity_text(hash_of(json));
  if (const Amount known = index.cached("SELECT id FROM _json WHERE identity = ?").integer_for(identity)) return *known;
  index.cached("INSERT INTO _json VALUES (NULL, ?, ?)").run(identity, Borrowed{json});
  return index.last_id();
}

void add_problem(Connection& index, const model::Problem& problem, Amount checkpoint_id, Amount run_id) {
  index.cached("INSERT INTO _problem VALUES (?, ?, ?, ?, ?, ?)")
      .run(checkpoint_id, run_id, Path{problem.location}, to_string(problem.severity), to_string(problem.code),
           valid_utf8(problem.message));
}

void add_mentions(Connection& index, std::span<const model::Mention> mentions, MentionOwner owner, std::int64_t id) {
  for (const model::Mention& mention : mentions) {
    index.cached("INSERT OR REPLACE INTO _mention VALUES (?, ?, ?, ?, ?, ?, ?)")
        .run(static_cast<int>(owner), id, Path{mention.source}, Borrowed{mention.name}, Borrowed{mention.value},
             static_cast<int>(mention.kind), mention.written_at);
  }
}

void make_ready_to_store(model::Checkpoint& checkpoint) {
  for (model::Item& item : checkpoint.items) item.stored_rows = as_stored_rows(std::exchange(item.stored_bytes, {}));
}

void Writer::put(const model::Record& record) {
  std::visit([this](const auto& one) { store(one); }, record);
}

// For an upsert, SQLite journals each page so that it can undo the statement. A plain insert avoids that cost.
template <typename... Columns>
void Writer::put_row(std::string_view table, bool is_new, const Columns&... columns) {
  Statement*& statement = inserts_[{table, is_new}];
  if (statement == nullptr) {
    const std::vector<std::string_view> names = {columns.first...};
    const std::vector<std::string_view> parameters(names.size(), "?");
    statement = &index_.cached(fmt::format("INSERT OR FAIL INTO {} ({}) VALUES ({}) {}", table, joined(names, ", "),
                                           joined(parameters, ", "), is_new ? "" : on_same_path(index_, table)));
  }
  statement->run(columns.second...);
}

void Writer::store(const model::Checkpoint& checkpoint) {
  const auto [run_id, known_id, keeps_rows] =
      replacer_.prepare_checkpoint(checkpoint.location, checkpoint.health.status, checkpoint.health.met_storage_fault);
  std::int64_t id = known_id.value_or(0);
  if (keeps_rows) {
    for (const model::Item& item : checkpoint.items) replacer_.set_item_status(id, item.location, item.status);
  } else {
    store_row(checkpoint, run_id, !known_id);
    if (!known_id) id = index_.last_id();
    for (const model::Item& item : checkpoint.items) add_item(index_, id, item, id_of(item.tree.get()));
    add_metrics(checkpoint.metrics, id);
    add_documents(checkpoint.documents, run_id, id);
    add_mentions(index_, checkpoint.mentions, MentionOwner::checkpoint, id);
    add_links(checkpoint.links, id);
  }
  for (const model::Problem& problem : checkpoint.health.problems) add_problem(index_, problem, id);
}

// No tree is deleted while a Writer lives, so an id stays valid.
Amount Writer::id_of(const model::Tree* tree) {
  constexpr std::size_t kMostRemembered = 1024;
  if (tree == nullptr) return std::nullopt;
  if (const auto known = tree_ids_.find(tree->identity); known != tree_ids_.end()) return known->second;
  if (tree_ids_.size() == kMostRemembered) tree_ids_.clear();
  return tree_ids_[tree->identity] = store_tree(index_, *tree);
}

void Writer::store_row(const model::Checkpoint& checkpoint, std::int64_t run_id, bool is_new) {
  const model::Sizes sizes = checkpoint.sizes();
  model::PerRole<std::int64_t> tensors{};
  Amount first_item_ns;
  Amount last_item_ns;
  for (const model::Item& item : checkpoint.items) {
    for (std::size_t role = 0; item.tree && role < tensors.size(); ++role)
      tensors[role] += item.tree->totals[role].tensor_count;
    const Amount modified_ns = item.data_files.modified_ns;
    if (modified_ns) first_item_ns = std::min(first_item_ns.value_or(INT64_MAX), *modified_ns);
    last_item_ns = std::max(last_item_ns, modified_ns);
  }
  put_row(
      "_checkpoint", is_new, column("path", Path{checkpoint.location}), column("run_id", run_id),
      column("root_id", root_id_), column("experiment", Path{model::experiment_of(parent_of(checkpoint.location), "")}),
      column("fingerprint", checkpoint.fingerprint), column("step", checkpoint.step),
      column("step_is_certain", checkpoint.step_is_certain.value() == true),
      column("framework", Borrowed{checkpoint.framework.value()}), column("series", Borrowed{checkpoint.series}),
      column("status", Borrowed{to_string(checkpoint.health.status)}), column("owner", as_utf8(checkpoint.owner)),
      column("saved_at", checkpoint.saved_at), column("save_seconds", checkpoint.save_seconds),
      column("first_seen_at", started_at_), column("file_count", checkpoint.files.count),
      column("file_bytes", checkpoint.files.bytes), column("disk_bytes", checkpoint.files.disk_bytes),
      column("storage_class", as_utf8(checkpoint.storage_class)), column("architecture", checkpoint.architecture()),
      column("tensor_count", sizes.tensor_count), column("param_count", sizes.param_count),
      column("min_param_count", sizes.min_param_count), column("logical_bytes", sizes.logical_bytes),
      column("stored_bytes", sizes.stored_bytes), column("extra_files", checkpoint.extra_files),
      column("is_read_only", checkpoint.is_read_only), column("has_whole_item", checkpoint.has_whole_item),
      column("linked_files", unless_empty(checkpoint.files.linked)),
      column("global_step", checkpoint.counters.global_step), column("epoch", checkpoint.counters.epoch),
      column("updates", checkpoint.counters.updates),
      column("step_unit", checkpoint.step_unit ? Borrowed{to_string(*checkpoint.step_unit)} : Borrowed{}),
      column("epoch_in_name", checkpoint.epoch_in_name),
      column("has_optimizer",
             checkpoint.has_optimizer || sizes.tensor_count ? std::optional(checkpoint.has_optimizer) : std::nullopt),
      column("is_committed", checkpoint.is_committed), column("step_is_doubted", checkpoint.step_is_doubted),
      column("archive", checkpoint.archive ? std::optional(Path{*checkpoint.archive}) : std::nullopt),
      column("parts", unless_empty(checkpoint.parts)),
      column("param_tensors", tensors[model::index_of(model::Role::param)]),
      column("optimizer_tensors", tensors[model::index_of(model::Role::optimizer)]),
      column("first_item_ns", first_item_ns), column("last_item_ns", last_item_ns), column("added_in", serial_),
      column("changed_in", serial_), column("read_in", serial_));
}

void Writer::add_metrics(const std::vector<model::Metric>& metrics, std::int64_t checkpoint_id) {
  for (const model::Metric& metric : metrics) {
    const model::Text non_finite = non_finite_name(metric.value);
    index_.cached("INSERT OR REPLACE INTO _metric VALUES (?, ?, ?, ?, NULL)")
        .run(checkpoint_id, Borrowed{metric.name}, non_finite ? std::nullopt : std::optional(metric.value),
             Borrowed{non_finite});
  }
}

void Writer::add_documents(const std::vector<model::Document>& documents, std::int64_t run_id,
                           std::int64_t checkpoint_id) {
  for (const model::Document& document : documents) {
    index_.cached("INSERT OR REPLACE INTO _document VALUES (?, ?, ?, ?)")
        .run(run_id, checkpoint_id, document.name, json_id(index_, document.json));
  }
}

void Writer::add_links(const std::vector<model::Link>& links, std::int64_t holder) {
  for (const model::Link& link : links) {
    index_.cached("INSERT OR REPLACE INTO _link VALUES (?, ?, ?)").run(holder, Path{link.location}, Path{link.target});
  }
}

void Writer::store(const model::Run& run) {
  const std::int64_t id = replacer_.prepare_run(run.location, as_utf8(run.owner), run.fingerprint);
  add_documents(run.documents, id, 0);
  add_mentions(index_, run.mentions, MentionOwner::run, id);
  for (const model::Problem& problem : run.problems) add_problem(index_, problem, std::nullopt, id);
}

void Writer::store(const model::Folder& folder) {
  const Amount known_id = replacer_.prepare_folder(folder.location);
  put_row("_folder", !known_id, column("path", Path{folder.location}), column("root_id", root_id_),
          column("fingerprint", folder.fingerprint), column("owner", as_utf8(folder.owner)),
          column("file_count", folder.files.count), column("file_bytes", folder.files.bytes),
          column("disk_bytes", folder.files.disk_bytes), column("is_mount_point", folder.is_mount_point),
          column("linked_files", unless_empty(folder.files.linked)), column("is_archive", folder.is_archive));
  const std::int64_t id = known_id.value_or(index_.last_id());
  add_links(folder.links, -id);
  add_mentions(index_, folder.mentions, MentionOwner::folder, id);
  for (const model::Problem& problem : folder.problems) add_problem(index_, problem, std::nullopt, -(1LL << 40) - id);
}

void Writer::store(const model::Reading& reading) { store_reading(index_, reading); }

void Writer::store(const model::SniffResult& sniff) {
  index_
      .cached("INSERT INTO _verdict VALUES (NULL, ?1, ?2, ?3) ON CONFLICT DO UPDATE SET fingerprint = ?2, is_item = ?3")
      .run(Path{sniff.location}, sniff.fingerprint, sniff.is_item);
}

}  // namespace ckptdb::db
