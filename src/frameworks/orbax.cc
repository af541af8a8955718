// Orbax's checkpointers and its CheckpointManager, of any version.
#include <fmt/format.h>

#include <algorithm>

#include "formats/json_file.h"
#include "frameworks/rules.h"
#include "model/frameworks.h"
#include "model/words.h"
#include "normalise/vocabulary.h"
#include "util/limits.h"
#include "util/location.h"
#include "util/text.h"

namespace ckptdb::frameworks {
namespace {

using model::kOrbaxCommitFile;
using model::kOrbaxCommitRecord;
using model::kOrbaxV1Marker;
constexpr std::string_view kTemporarySuffix = ".orbax-checkpoint-tmp";

void add_custom_metadata(std::string name, json::Value metadata, const std::string& location, Documents& documents) {
  const json::Value custom = metadata["custom_metadata"].exists() ? metadata["custom_metadata"] : metadata["custom"];
  if (!documents.are_wanted() || formats::is_blank(custom)) return;
  documents.add(std::move(name), json::to_redacted(custom), location);
}

bool has_orbax_files(const storage::Directory& directory) {
  return directory.first_of("_CHECKPOINT_METADATA orbax.checkpoint _METADATA _sharding") ||
         contains(directory.name(), kTemporarySuffix);
}

// The v1 API's training checkpointer writes no marker, but calls its item `pytree`. An older Orbax could use that name
// too, but then the item holds either the file `checkpoint` or a commit record.
bool is_v1_save(const storage::Directory& top) {
  const storage::Directory* item = top.subdirectory("pytree");
  return top.has(kOrbaxV1Marker) || (item != nullptr && all_digits(top.name()) && item->has("ocdbt.process_0") &&
                                     !item->has("checkpoint") && !item->has(kOrbaxCommitRecord));
}

// Any save has a commit record, but a CheckpointManager's steps are composites of named items, without the v1 marker.
bool is_managers_step(const storage::Directory& directory, json::Value handlers) {
  // The record lists the items only late in the save. Until then, their temporary names show a composite.
  const bool is_composite = handlers.type() == json::Type::object || directory.first_of("*.orbax-checkpoint-tmp*/");
  if (!is_composite || directory.has(kOrbaxV1Marker)) return false;
  for (const json::Member& item : handlers.members()) {
    const bool is_v1 = contains(item.value.string().value_or(""), "orbax.checkpoint.experimental.v1.");
    if (is_v1 || item.name == "default") return true;
  }
  // People also save composites themselves, under names such as `resnet_18`.
  const std::string_view name = directory.name();
  return all_digits(name.substr(0, name.find('.'))) && !directory.first_of(words::kJobsFile) &&
         !words::kJobsDirectory.has(lowercase(name_of(parent_of(directory.location()))));
}

// A manager calls an unnamed item `default`, and writes `metrics/metrics`. Old steps have no other sign of a manager.
bool has_managers_item(const storage::Directory& directory) {
  const storage::Directory* metrics = directory.subdirectory("metrics");
  const std::optional<std::string_view> unnamed = directory.first_of("default/ default.orbax-checkpoint-tmp*/");
  return (metrics != nullptr && metrics->file("metrics") != nullptr) ||
         (unnamed && !directory.subdirectory(*unnamed)->has(kOrbaxCommitRecord));
}

// The user names the trash directory, and no file marks it. In a bucket, a deleted step's name ends in a timestamp.
bool is_in_trash(std::string_view location) {
  std::string run = lowercase(name_of(parent_of(location)));
  std::erase_if(run, [](char c) { return c == '_' || c == '-' || c == '.'; });
  return words::kTrashDirectory.has(run) || model::kDeletedStep.has(name_of(location));
}

void note_if_set_aside(Save& save) {
  const std::string_view location = save.files().location;
  if (name_of(parent_of(location)) == "_SNAPSHOTS")
    save.doubt_step("It is a copy that an evaluator keeps in _SNAPSHOTS.");
  if (!is_in_trash(location)) return;
  save.doubt_step("It lies in its manager's trash.");
  save.health().add(model::Code::in_trash, std::string(location),
                    "It lies in the trash of its CheckpointManager. Empty the trash to free the space.");
}

bool is_pytree_handler(json::Value handler) {
  const std::string_view path = handler.string().value_or("");
  const std::string_view name = path.substr(path.rfind('.') + 1);
  return contains(name, "PyTree") || name == "StandardCheckpointHandler";
}

// `params`, `model` or `actor_params`, but not `target_params`.
bool names_weights_item(std::string_view name) {
  const std::optional<normalise::Wrapper> wrapper = normalise::as_wrapper(name);
  return words::kModelKey.has(name) ||
         (wrapper && wrapper->role == model::Role::param && !normalise::role_of_copy_word(wrapper->owner));
}

bool names_whole_state(std::string_view name) { return words::kContainer.has(name) || words::kDefaultItem.has(name); }

bool may_have_weights(const model::Item& item) {
  return !item.tree || item.tree->totals[model::index_of(model::Role::param)].tensor_count > 0;
}

bool held_the_weights(const Save::ListedItem& removed, const std::vector<model::Item>& items) {
  const std::string_view name = name_of(removed.location);
  if (names_weights_item(name)) return true;
  if (!removed.is_pytree || normalise::as_wrapper(name) || normalise::is_training_data(name)) return false;
  // People delete `train_state` and keep `params`, which is then all that they want.
  return std::ranges::none_of(items, [&](const model::Item& item) {
    return may_have_weights(item) &&
           (!names_whole_state(name) || names_weights_item(item.name) || names_whole_state(item.name));
  });
}

bool is_removed(const Save::ListedItem& listed, Save& save) {
  if (std::ranges::count(save.files().nested, listed.location) > 0) return false;
  const storage::Directory& parent = *save.directory_of(listed.location);
  if (!parent.has(name_of(listed.location))) return true;
  storage::Directory* directory = parent.subdirectory(name_of(listed.location));
  if (!listed.is_pytree || directory == nullptr || !directory->open() || !directory->skipped().empty()) return false;
  const auto is_inside = [&](std::string_view location) { return is_within(location, listed.location); };
  return !has_orbax_files(*directory) && std::ranges::none_of(save.record().items, is_inside, &model::Item::location) &&
         std::ranges::none_of(save.files().nested, is_inside) &&
         std::ranges::none_of(save.unread(), is_inside, &Error::location);
}

void report_removed_items(Save& save) {
  // A copy of the metadata alone has no item left, or none with its arrays.
  const bool has_other_items = !save.record().items.empty() && save.health().status != model::Status::metadata_only;
  int reports_left = 10;
  for (const Save::ListedItem& listed : save.listed_items()) {
    if (!is_removed(listed, save) || --reports_left < 0) continue;
    const std::string_view name = name_of(listed.location);
    if (has_other_items && held_the_weights(listed, save.record().items)) {
      save.health().add(
          {Cause::missing, fmt::format("The item '{}' held the weights, and is gone", name), listed.location});
    } else {
      save.health().add(
          model::Code::item_removed, listed.location,
          fmt::format("The item '{}' was saved here and is gone. The others can still be restored.", name));
    }
  }
}

void note_listed_items(json::Value handlers, const storage::Directory& directory, Save& save) {
  bool has_pytree = is_pytree_handler(handlers);
  bool has_item = false;
  for (const json::Member& item : handlers.members()) {
    has_pytree |= is_pytree_handler(item.value);
    has_item |= directory.has(item.name);
    if (item.name.empty() || contains(item.name, "/")) continue;
    save.listed_items().push_back({child_of(directory.location(), item.name), is_pytree_handler(item.value)});
  }
  // A handler that is not in a composite may write anything.
  const bool has_contents =
      handlers.type() == json::Type::object
          ? has_item
          : directory.first_of("!_CHECKPOINT_METADATA !commit_success.txt !orbax.checkpoint * */").has_value();
  if (&directory == save.top() && has_contents && !has_pytree) save.allow_no_items();
}

Amount commit_time_of(json::Value record) {
  const Amount time = record["commit_timestamp_nsecs"].integer();
  return time > 0 ? time : std::nullopt;
}

void read_commit_record(storage::Directory& directory, Save& save) {
  const Result<storage::File> file = directory.find(kOrbaxCommitRecord);
  const Result<json::Document> document = formats::read_json(file, limits::kSideJsonBytes);
  if (!document) {
    // Orbax restores without the record, but an unreadable record might say that the save was never committed.
    model::is_storage_fault(document.error().cause) ? save.add_unread(document.error())
                                                    : save.health().add_optional(document.error());
    return;
  }
  const json::Value record = document->root();
  if (record["commit_timestamp_nsecs"].type() == json::Type::null)
    save.mark_unfinished(directory.location(), "it has no commit time");
  if (const Amount committed = commit_time_of(record))
    save.add_commit(record["init_timestamp_nsecs"].integer(), *committed);
  if (&directory == save.top() && is_managers_step(directory, record["item_handlers"])) {
    save.confirm_step("Its _CHECKPOINT_METADATA is that of a CheckpointManager's step.");
  }
  save.add_metrics(record["metrics"], file->location());
  add_custom_metadata(save.name_within(directory.location(), "custom_metadata"), record, file->location(),
                      save.documents());
  if (!save.is_unfinished(directory.location())) note_listed_items(record["item_handlers"], directory, save);
}

void read_orbax_commits(Save& save) {
  const storage::Directory* top = save.top();
  if (top != nullptr && !top->has(kOrbaxCommitRecord) && !top->has(kOrbaxCommitFile) && is_v1_save(*top)) {
    save.mark_unfinished(top->location(), "it has no _CHECKPOINT_METADATA, which is written last");
  }
  for (const SaveDirectory& directory : save.files().directories) {
    if (directory.listing->has(kOrbaxCommitRecord)) read_commit_record(*directory.listing, save);
  }
}

// In Cloud Storage a save has its final name from the start, and Orbax restores it only if it has the commit file.
void check_commit_file(Save& save) {
  const storage::Directory& top = *save.top();
  if (!top.location().starts_with("gs://") || top.has(kOrbaxCommitFile) ||
      save.health().status != model::Status::complete) {
    return;
  }
  // Items that were saved by separate calls have their own commit files.
  const auto is_committed = [](const auto& below) { return !has_orbax_files(*below) || below->has(kOrbaxCommitFile); };
  const bool is_one_save = has_orbax_files(top) || has_managers_item(top);
  if (!is_one_save && std::ranges::all_of(top.subdirectories(), is_committed)) return;
  save.health().add(model::Code::no_commit_file, top.location(),
                    "It has no commit_success.txt, so Orbax will not restore it from Cloud Storage. The save was "
                    "interrupted, or it was copied from a disk.");
}

void recognise_orbax(Save& save) {
  if (save.top() == nullptr) return;
  if (!save.top()->has(kOrbaxV1Marker) && has_managers_item(*save.top())) {
    const char* why = "It holds an item that a CheckpointManager names: `default` or `metrics`.";
    save.confirm_step(why);
    save.name_framework("orbax", model::Standing::storage, why);
  }
  if (std::ranges::any_of(save.files().directories,
                          [](const SaveDirectory& one) { return has_orbax_files(*one.listing); })) {
    save.name_framework("orbax", model::Standing::storage, "Its items have Orbax's own files.");
  }
}

void read_metrics_item(const storage::Directory& top, Save& save) {
  storage::Directory* metrics = top.subdirectory("metrics");
  if (metrics == nullptr || !metrics->has("metrics")) return;
  const Result<storage::File> file = metrics->find("metrics");
  const Result<json::Document> document = formats::read_json(file, limits::kSideJsonBytes);
  document ? save.add_metrics(document->root(), file->location()) : save.health().add_optional(document.error());
}

void read_json_items(Save& save) {
  std::size_t count = 0;
  for (const auto& [directory, signs, is_plain] : save.files().directories.subspan(1)) {
    const std::string_view file = directory->file("metadata") != nullptr ? "metadata" : "data.json";
    if (!is_plain || directory->file(file) == nullptr) continue;
    if (++count > limits::kDocumentsPerDirectory) return;
    save.documents().add_file(relative_to(directory->location(), save.files().location), directory->find(file));
  }
}

void read_orbax_side_files(Save& save) {
  if (save.top() == nullptr) return;
  report_removed_items(save);
  if (save.is_by("orbax")) {
    check_commit_file(save);
    note_if_set_aside(save);
  }
  read_metrics_item(*save.top(), save);
  read_json_items(save);
}

}  // namespace

const Rules kOrbaxRules{
    .before_items = read_orbax_commits, .recognise = recognise_orbax, .after_items = read_orbax_side_files};

const storage::Entry* commit_record_in(const storage::Directory& save) { return save.file(kOrbaxCommitRecord); }

Amount commit_time_ns_in(const storage::File& record) {
  const Result<json::Document> document = formats::read_json(record, limits::kSideJsonBytes);
  return document ? commit_time_of(document->root()) : std::nullopt;
}

void read_run_directory(storage::Directory& directory, Documents& documents, model::Health& health) {
  if (directory.has("_ROOT_METADATA")) {
    const auto root = formats::read_json(directory.find("_ROOT_METADATA"), limits::kSideJsonBytes);
    root ? add_custom_metadata("custom_metadata", root->root(), directory.location(), documents)
         : health.add_optional(root.error());
  }
  if (directory.file("metadata") != nullptr) documents.add_file("custom_metadata", directory.find("metadata"));
}

}  // namespace ckptdb::frameworks
