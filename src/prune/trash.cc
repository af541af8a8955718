#include "prune/trash.h"

#include <fmt/chrono.h>
#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "decode/json/json.h"
#include "storage/local.h"
#include "util/checked.h"
#include "util/location.h"
#include "util/text.h"
#include "util/utf8.h"
#include "util/words.h"

namespace ckptdb::prune {
namespace {

constexpr const char* kTrash = model::kTrashName.data();
constexpr const char* kRecord = ".ckptdb-record.json";
constexpr const char* kUnfinishedRecord = ".ckptdb-moving.json";
constexpr std::string_view kPurging = ".ckptdb-purging-";

template <typename T>
bool is_absent(const Result<T>& result) {
  return !result && result.error().cause == Cause::missing;
}

std::string directory_of(const Entry& entry) {
  const std::size_t slash = entry.path.rfind('/');
  return slash == std::string::npos ? "." : entry.path.substr(0, slash);
}

std::string leaf_of(const Entry& entry) { return entry.path.substr(entry.path.rfind('/') + 1); }

// An entry leaves the trash in one step by taking this name, and is then deleted file by file.
std::string name_while_purged(const Entry& entry) {
  return fmt::format("{}{}", kPurging, short_hex(hash_of(entry.path)));
}

// Whoever can write to a run can write a record, so its paths must stay inside the run.
bool is_path_in_run(std::string_view path) {
  return path.find('\0') == std::string_view::npos && std::ranges::none_of(split(path, '/'), [](std::string_view name) {
           return is_one_of(name, {"", ".", ".."}) || name.starts_with(model::kBatchFilePrefix);
         });
}

std::string json_string(std::string_view bytes) {
  std::string text;
  append_json_string(text, escape_bytes(bytes));
  return text;
}

std::string record_text(std::span<const Entry> entries) {
  std::vector<std::string> lines;
  for (const Entry& entry : entries) {
    const std::optional<StandIn>& needed = entry.stand_in;
    lines.push_back(fmt::format(
        R"(  {{"path": {}, "reason": "{}", "file_bytes": {}, "stamp": "{}", "identity": "{}", "parent": "{}", "stand_in": {}}})",
        json_string(entry.path), entry.reason, entry.bytes, entry.stamp, entry.identity, entry.parent_identity,
        needed ? fmt::format(R"({{"run": {}, "series": {}, "step": {}, "saved_at": {}}})", json_string(needed->run),
                             json_string(needed->series), needed->step, needed->saved_at)
               : "null"));
  }
  return fmt::format("{{\"trashed_at\": {}, \"entries\": [\n{}\n]}}\n", entries.front().trashed_at,
                     joined(lines, ",\n"));
}

std::optional<StandIn> stand_in_of(json::Value needed) {
  if (needed.type() != json::Type::object) return std::nullopt;
  return StandIn{unescape_bytes(needed.string_at("run").value_or("")),
                 unescape_bytes(needed.string_at("series").value_or("")), needed["step"].integer().value_or(INT64_MAX),
                 needed["saved_at"].integer().value_or(INT64_MAX)};
}

Result<std::vector<Entry>> read_record(const OpenDirectory& batch) {
  Result<std::string> text = batch.read(kRecord);
  const bool is_unfinished = is_absent(text);
  if (is_unfinished) text = batch.read(kUnfinishedRecord);
  if (!text && !is_absent(text)) return fail(text.error());
  const auto unknown = fail(Cause::corrupt, "It has no record of what ckptdb-prune put there.", batch.location());
  const Result<json::Document> record = json::Document::parse(text.value_or(""));
  const Amount trashed_at = record ? record->root()["trashed_at"].integer() : std::nullopt;
  if (!trashed_at) return unknown;
  std::vector<Entry> entries;
  for (const json::Value one : record->root()["entries"].elements()) {
    const auto field = [&](std::string_view name) { return std::string(one.string_at(name).value_or("")); };
    entries.push_back({unescape_bytes(field("path")), field("reason"), field("stamp"),
                       one["file_bytes"].integer().value_or(0), stand_in_of(one["stand_in"]), field("identity"),
                       field("parent"), std::string(name_of(batch.location())), *trashed_at, is_unfinished});
    const Entry& entry = entries.back();
    if (!is_path_in_run(entry.path) ||
        (entry.stand_in && entry.stand_in->run != "." && !is_path_in_run(entry.stand_in->run)))
      return unknown;
  }
  return entries;
}

bool is_batch_name(std::string_view name) { return Names("%%%%-%%-%%T%%%%%%Z*").has(name); }

bool holds_only_a_record(const std::vector<OpenDirectory::Name>& names) {
  return std::ranges::all_of(names,
                             [](const auto& name) { return is_one_of(name.text, {kRecord, kUnfinishedRecord}); });
}

Result<> add_entries(const OpenDirectory& batch, std::vector<Entry>& entries, std::vector<Error>& faults) {
  const std::vector<OpenDirectory::Name> names = CKPTDB_TRY(batch.names());
  if (holds_only_a_record(names)) return {};
  std::set<std::string> recorded = {kRecord, kUnfinishedRecord};
  for (Entry& entry : CKPTDB_TRY(read_record(batch))) {
    recorded.insert({entry.path.substr(0, entry.path.find('/')), name_while_purged(entry)});
    const Result<Status> status = batch.open(directory_of(entry)).and_then([&](const OpenDirectory& holder) {
      return holder.look_at(leaf_of(entry));
    });
    if (!status && !is_absent(status)) faults.push_back(status.error());
    if (status) entries.emplace_back(std::move(entry)).owner = storage::owner_name(status->facts.st_uid);
  }
  for (const OpenDirectory::Name& name : names) {
    if (!recorded.contains(name.text))
      faults.push_back(
          {Cause::unsupported, "ckptdb-prune did not put it there.", child_of(batch.location(), name.text)});
  }
  return {};
}

Result<> tidy_batch(const OpenDirectory& batch, bool finishes_purges) {
  if (const Result<std::vector<Entry>> entries = read_record(batch)) {
    for (const Entry& entry : *entries) {
      if (finishes_purges && batch.look_at(name_while_purged(entry)))
        CKPTDB_TRY(batch.remove_tree(name_while_purged(entry)));
      for (Entry above{directory_of(entry)}; above.path != "."; above.path = directory_of(above)) {
        if (const Result<OpenDirectory> holder = batch.open(directory_of(above)))
          CKPTDB_TRY(holder->remove_if_empty(leaf_of(above)));
      }
    }
  }
  if (!holds_only_a_record(CKPTDB_TRY(batch.names()))) return {};
  CKPTDB_TRY(batch.remove_file(kUnfinishedRecord));
  return batch.remove_file(kRecord);
}

}  // namespace

Result<Trash> Trash::of(const std::string& run, bool writes) {
  OpenDirectory directory = CKPTDB_TRY(OpenDirectory::at(run));
  if (writes) CKPTDB_TRY(directory.lock());
  return Trash(std::move(directory));
}

std::string Trash::origin_of(const Entry& entry) const { return child_of(run_.location(), entry.path); }

std::string Trash::location_of(const Entry& entry) const {
  return child_of(run_.location(), fmt::format("{}/{}/{}", kTrash, entry.batch, entry.path));
}

Result<OpenDirectory> Trash::open_batch(const std::string& batch) const { return run_.open(child_of(kTrash, batch)); }

Result<OpenDirectory> Trash::holder_of(const Entry& entry) const {
  return CKPTDB_TRY(open_batch(entry.batch)).open(directory_of(entry));
}

Result<std::vector<Entry>> Trash::entries(std::vector<Error>& faults) const {
  std::vector<Entry> entries;
  const Result<OpenDirectory> trash = run_.open(kTrash);
  if (is_absent(trash)) return entries;
  if (!trash) return fail(trash.error());
  for (const OpenDirectory::Name& name : CKPTDB_TRY(trash->names())) {
    const std::string location = child_of(trash->location(), name.text);
    const Result<> added = is_batch_name(name.text) ? trash->open(name.text).and_then([&](const OpenDirectory& batch) {
      return add_entries(batch, entries, faults);
    })
                                                    : fail(Cause::unsupported, "ckptdb-prune did not put it there.");
    if (!added) faults.push_back(in_file(added, location).error());
  }
  // A checkpoint comes before its optimizer state, and of two with one name the later comes first.
  std::ranges::sort(entries, [](const Entry& a, const Entry& b) {
    return a.path != b.path ? natural_less(a.path, b.path) : natural_less(b.batch, a.batch);
  });
  return entries;
}

Result<> Trash::prepare(Entry& entry) const {
  if (!is_path_in_run(entry.path)) return fail(Cause::unsupported, "Its name is one that the trash uses.");
  const OpenDirectory origin = CKPTDB_TRY(run_.open(directory_of(entry)));
  const Status status = CKPTDB_TRY(origin.look_at(leaf_of(entry)));
  const Contents contents = CKPTDB_TRY(origin.measure(leaf_of(entry)));
  if (contents.stamp.text() != entry.stamp || S_ISLNK(status.facts.st_mode))
    return fail(Cause::changed, "Its files are not as planned.");
  entry.bytes = contents.bytes;
  entry.identity = status.identity;
  entry.owner = storage::owner_name(status.facts.st_uid);
  if (directory_of(entry) != ".") entry.parent_identity = origin.status().identity;
  return {};
}

Result<> Trash::begin_batch(std::span<Entry> entries, std::int64_t now, bool is_of_run_below) const {
  Result<OpenDirectory> trash = run_.open(kTrash);
  if (is_absent(trash)) trash = run_.make_like(run_, kTrash);
  if (!trash) return fail(trash.error());
  // In a sticky directory, the owner of the trash could delete what is not theirs.
  const uid_t owner = trash->status().facts.st_uid;
  const struct stat& run = run_.status().facts;
  if ((run.st_mode & S_ISVTX) != 0 && owner != run.st_uid && owner != ::geteuid() && owner != 0)
    return fail(Cause::denied, trash->location() + " belongs to another user.");

  const std::string date = fmt::format("{:%Y-%m-%dT%H%M%S}Z", fmt::gmtime(now));
  const std::string_view end = is_of_run_below ? model::kBatchOfRunBelow : "";
  std::string name = fmt::format("{}{}", date, end);
  for (int number = 2; trash->look_at(name); ++number) name = fmt::format("{}-{}{}", date, number, end);
  for (Entry& entry : entries) {
    entry.batch = name;
    entry.trashed_at = now;
  }
  return CKPTDB_TRY(trash->make_like(run_, name)).write(kUnfinishedRecord, record_text(entries));
}

// A file that leaves a private checkpoint must stay private, so the directories on its way are made again.
Result<> Trash::take(const Entry& entry) const {
  OpenDirectory origin = CKPTDB_TRY(run_.open("."));
  OpenDirectory holder = CKPTDB_TRY(open_batch(entry.batch));
  const std::string directory = directory_of(entry);
  for (const std::string_view name : split(directory, '/')) {
    origin = CKPTDB_TRY(origin.open(name));
    Result<OpenDirectory> below = holder.open(name);
    holder = CKPTDB_TRY(is_absent(below) ? holder.make_like(origin, std::string(name)) : std::move(below));
  }
  if (CKPTDB_TRY(origin.look_at(leaf_of(entry))).identity != entry.identity)
    return fail(Cause::changed, "It was replaced after it was proved.");
  return origin.move(leaf_of(entry), holder, leaf_of(entry));
}

Result<> Trash::finish_batch(const std::string& batch) const {
  const OpenDirectory directory = CKPTDB_TRY(open_batch(batch));
  return directory.move(kUnfinishedRecord, directory, kRecord);
}

Result<> Trash::can_put_back(const Entry& entry) const {
  const Result<OpenDirectory> origin = run_.open(directory_of(entry));
  if (!origin)
    return is_absent(origin) ? fail(Cause::missing, "Its checkpoint is not in its place. Put that back first.")
                             : fail(origin.error());
  const OpenDirectory holder = CKPTDB_TRY(holder_of(entry));
  const Status ours = CKPTDB_TRY(holder.look_at(leaf_of(entry)));
  // In a copy of the run, every identity is new.
  const bool is_copy = ours.identity != entry.identity;
  if (!entry.parent_identity.empty() && entry.parent_identity != origin->status().identity && !is_copy)
    return fail(Cause::changed, "Another checkpoint has taken the name of the one that it came from.");
  const Result<Status> there = origin->look_at(leaf_of(entry));
  if (!there) return is_absent(there) ? Result<>() : fail(there.error());
  if (there->identity == ours.identity) return {};
  return fail(Cause::changed, "Its name has been taken.");
}

Result<> Trash::put_back(const Entry& entry) const {
  CKPTDB_TRY(can_put_back(entry));
  const OpenDirectory holder = CKPTDB_TRY(holder_of(entry));
  const OpenDirectory origin = CKPTDB_TRY(run_.open(directory_of(entry)));
  // A move by link and unlink may have been killed halfway.
  const Result<Status> there = origin.look_at(leaf_of(entry));
  if (there && there->identity == CKPTDB_TRY(holder.look_at(leaf_of(entry))).identity)
    return holder.remove_file(leaf_of(entry));
  return holder.move(leaf_of(entry), origin, leaf_of(entry));
}

Result<> Trash::can_purge(const Entry& entry) const {
  if (entry.is_unfinished)
    return fail(Cause::changed, "The `apply` that moved it was interrupted. Run that again, or `undo`.");
  const OpenDirectory holder = CKPTDB_TRY(holder_of(entry));
  if (CKPTDB_TRY(holder.look_at(leaf_of(entry))).identity != entry.identity)
    return fail(Cause::changed,
                "It is a copy or a replacement of what `apply` put there. Use `undo`, or delete it by hand.");
  if (CKPTDB_TRY(holder.measure(leaf_of(entry))).stamp.text() != entry.stamp)
    return fail(Cause::changed, "Its files have changed since `apply` put it there. Use `undo`, or delete it by hand.");
  return {};
}

Result<> Trash::purge(const Entry& entry) const {
  const OpenDirectory batch = CKPTDB_TRY(open_batch(entry.batch));
  const OpenDirectory holder = CKPTDB_TRY(batch.open(directory_of(entry)));
  if (!CKPTDB_TRY(holder.look_at(leaf_of(entry))).is_directory()) return holder.remove_file(leaf_of(entry));
  CKPTDB_TRY(holder.move(leaf_of(entry), batch, name_while_purged(entry)));
  return batch.remove_tree(name_while_purged(entry));
}

Result<> Trash::tidy(bool finishes_purges) const {
  const Result<OpenDirectory> trash = run_.open(kTrash);
  if (!trash) return is_absent(trash) ? Result<>() : fail(trash.error());
  for (const OpenDirectory::Name& name : CKPTDB_TRY(trash->names())) {
    // entries() reports a batch that cannot be opened.
    const Result<OpenDirectory> batch = trash->open(name.text);
    if (!batch || !is_batch_name(name.text)) continue;
    const Result<> tidied =
        tidy_batch(*batch, finishes_purges).and_then([&] { return trash->remove_if_empty(name.text); });
    // In a sticky run, an owner may not remove the record that root wrote.
    if (!tidied && tidied.error().cause != Cause::denied) return tidied;
  }
  const Result<> removed = run_.remove_if_empty(kTrash);
  return removed || removed.error().cause == Cause::denied ? Result<>() : removed;
}

}  // namespace ckptdb::prune
