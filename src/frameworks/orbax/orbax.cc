#include "frameworks/orbax/orbax.h"

#include <algorithm>
#include <array>

#include "decode/json/canonical.h"
#include "formats/json_file.h"
#include "frameworks/metrics.h"
#include "frameworks/orbax/manager.h"
#include "frameworks/orbax/saved_items.h"
#include "model/problem_codes.h"
#include "util/limits.h"
#include "util/location.h"
#include "util/text.h"

namespace ckptdb::frameworks {
namespace {

constexpr std::string_view kCommitRecord = "_CHECKPOINT_METADATA";
constexpr std::string_view kCommitFile = "commit_success.txt";
constexpr std::string_view kV1Marker = "orbax.checkpoint";

void add_custom_metadata(std::string name, json::Value metadata, const std::string& location, Documents& documents) {
  const json::Value custom = metadata["custom_metadata"].exists() ? metadata["custom_metadata"] : metadata["custom"];
  if (!documents.are_wanted() || formats::is_blank(custom)) return;
  documents.add(std::move(name), json::to_redacted(custom), location);
}

bool has_orbax_files(const storage::Directory* directory) {
  return directory->has(kCommitRecord) || directory->has(kV1Marker) || directory->has("_METADATA") ||
         directory->has("_sharding") || contains(directory->name(), kOrbaxTemporarySuffix);
}

// The v1 API's training checkpointer writes no marker, but calls its item `pytree`. An older Orbax could give an item
// that name too, and wrote the file `checkpoint` in it for as long as it wrote no commit record.
bool is_v1_save(const storage::Directory& top) {
  const storage::Directory* item = top.subdirectory("pytree");
  return top.has(kV1Marker) || (item != nullptr && all_digits(top.name()) && item->has("ocdbt.process_0") &&
                                !item->has("checkpoint") && !item->has(kCommitRecord));
}

void read_commit_record(storage::Directory& directory, Save& save) {
  const Result<storage::File> file = directory.find(kCommitRecord);
  const Result<json::Document> document = formats::read_json(file, limits::kSideJsonBytes);
  if (!document) {
    // Orbax restores without the record, but one that cannot be opened may say that the save was never committed.
    model::is_storage_fault(document.error().cause) ? save.add_unread(document.error())
                                                    : save.health().add_optional(document.error());
    return;
  }
  const json::Value record = document->root();
  if (record["commit_timestamp_nsecs"].type() == json::Type::null) {
    save.mark_unfinished(directory.location(), "The save has not finished: it has no commit time.");
  }
  if (const std::int64_t committed = record["commit_timestamp_nsecs"].integer().value_or(0); committed > 0) {
    save.add_commit(record["init_timestamp_nsecs"].integer(), committed);
  }
  if (&directory == save.files().top && is_managers_step(directory, record["item_handlers"])) save.confirm_step();
  add_metrics(record["metrics"], file->location(), save.record());
  add_custom_metadata(save.name_within(directory.location(), "custom_metadata"), record, file->location(),
                      save.documents());
  if (save.is_unfinished(directory.location())) return;
  note_removed_items(record["item_handlers"], directory, save);
  const bool has_contents =
      !directory.subdirectories().empty() || std::ranges::any_of(directory.files(), [](const storage::Entry& one) {
        return !is_one_of(one.name, {kCommitRecord, kCommitFile, kV1Marker});
      });
  if (&directory == save.files().top && has_contents && !lists_pytree(record["item_handlers"])) save.allow_no_items();
}

// In Cloud Storage a save has its final name from the start, and Orbax restores it only if it has the commit file.
void check_commit_file(Save& save) {
  const storage::Directory& top = *save.files().top;
  if (!top.location().starts_with("gs://") || top.has(kCommitFile) || save.health().status != model::Status::complete) {
    return;
  }
  // Items that were saved by a call each have a commit file each.
  const auto is_committed = [](const auto& below) { return !has_orbax_files(below.get()) || below->has(kCommitFile); };
  const bool is_one_save = has_orbax_files(&top) || has_managers_item(top);
  if (!is_one_save && std::ranges::all_of(top.subdirectories(), is_committed)) return;
  save.health().add(model::Code::no_commit_file, top.location(),
                    "It has no commit_success.txt, so Orbax will not restore it from Cloud Storage. The save was "
                    "interrupted, or it was copied from a disk.");
}

void note_if_set_aside(Save& save) {
  const std::string_view location = save.files().location;
  // An evaluator keeps a copy of the step that it works on.
  if (name_of(parent_of(location)) == "_SNAPSHOTS") save.doubt_step();
  if (!is_in_trash(location)) return;
  save.doubt_step();
  save.health().add(model::Code::in_trash, std::string(location),
                    "It lies in the trash of its CheckpointManager. Empty the trash to free the space.");
}

void read_metrics_item(const storage::Directory& top, Save& save) {
  storage::Directory* metrics = top.subdirectory("metrics");
  if (metrics == nullptr || !metrics->has("metrics")) return;
  const Result<storage::File> file = metrics->find("metrics");
  const Result<json::Document> document = formats::read_json(file, limits::kSideJsonBytes);
  document ? add_metrics(document->root(), file->location(), save.record())
           : save.health().add_optional(document.error());
}

void read_json_items(Save& save) {
  std::size_t count = 0;
  for (storage::Directory* directory : save.files().plain_directories) {
    const std::string_view file = directory->file("metadata") != nullptr ? "metadata" : "data.json";
    if (directory == save.files().top || directory->file(file) == nullptr) continue;
    if (++count > limits::kDocumentsPerDirectory) return;
    save.documents().add_file(relative_to(directory->location(), save.files().location), directory->find(file));
  }
}

class Orbax final : public Framework {
 public:
  // `100.orbax-checkpoint-tmp-7`, `100.partial_save` and `100.pending_5_a` all give `100`.
  [[nodiscard]] std::string_view without_temporary_suffix(std::string_view name) const override {
    name = name.substr(0, name.find(kOrbaxTemporarySuffix));
    if (name.ends_with(".partial_save")) name = name.substr(0, name.rfind('.'));
    constexpr std::string_view kPending = ".pending_";
    const std::size_t pending = name.find(kPending);
    const std::string_view stamp = pending != std::string_view::npos ? name.substr(pending + kPending.size()) : "";
    return !stamp.empty() && is_digit(stamp[0]) && contains(stamp, "_") ? name.substr(0, pending) : name;
  }

  // A step that is replaced or deleted is set aside under a name that ends in the time, which is no step.
  [[nodiscard]] std::optional<StepName> parse_step(std::string_view name) const override {
    const bool is_set_aside = contains(name, "._recovery_") || has_time_of_deletion(name);
    return is_set_aside ? std::optional(StepName{std::nullopt, std::string(name)}) : std::nullopt;
  }

  [[nodiscard]] bool is_item_name(std::string_view name) const override {
    return is_one_of(name, {"default", "items", "pytree"});
  }

  [[nodiscard]] Mark mark_of(const storage::Directory& directory) const override {
    if (directory.has(kCommitRecord)) return Mark::committed;
    return directory.has(kV1Marker) ? Mark::save : Mark::none;
  }

  [[nodiscard]] std::string_view own_format() const override { return "orbax"; }

  [[nodiscard]] std::span<const std::string_view> marker_files() const override {
    static constexpr std::array kMarkers = {kCommitRecord, kV1Marker};
    return kMarkers;
  }

  void read_commit(Save& save) const override {
    const storage::Directory* top = save.files().top;
    // The v1 API writes its commit record last.
    if (top != nullptr && !top->has(kCommitRecord) && !top->has(kCommitFile) && is_v1_save(*top)) {
      save.mark_unfinished(top->location(), "The save has not finished: it has no _CHECKPOINT_METADATA.");
    }
    for (storage::Directory* directory : save.files().directories) {
      if (directory->has(kCommitRecord)) read_commit_record(*directory, save);
    }
  }

  void read_side_files(Save& save) const override {
    if (save.files().top == nullptr) return;
    // Other frameworks save through Orbax, and have named themselves by now.
    const bool is_managers = !save.files().top->has(kV1Marker) && has_managers_item(*save.files().top);
    if (is_managers) save.confirm_step();
    if (is_managers || std::ranges::any_of(save.files().directories, has_orbax_files)) save.name_framework("orbax");
    report_removed_items(save);
    if (save.record().framework == "orbax") {
      check_commit_file(save);
      note_if_set_aside(save);
    }
    read_metrics_item(*save.files().top, save);
    read_json_items(save);
  }

  [[nodiscard]] std::string_view run_directory_name() const override { return "metadata"; }

  void read_run_directory(storage::Directory& directory, Documents& documents, model::Health& health) const override {
    if (directory.has("_ROOT_METADATA")) {
      const auto root = formats::read_json(directory.find("_ROOT_METADATA"), limits::kSideJsonBytes);
      root ? add_custom_metadata("custom_metadata", root->root(), directory.location(), documents)
           : health.add_optional(root.error());
    }
    if (directory.file("metadata") != nullptr) documents.add_file("custom_metadata", directory.find("metadata"));
  }
};

}  // namespace

const Framework& orbax() {
  static const Orbax framework;
  return framework;
}

}  // namespace ckptdb::frameworks
