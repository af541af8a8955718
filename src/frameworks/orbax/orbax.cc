#include "frameworks/orbax/orbax.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <set>

#include "decode/json/canonical.h"
#include "formats/json_file.h"
#include "frameworks/job_logs.h"
#include "frameworks/metrics.h"
#include "model/problem_codes.h"
#include "util/limits.h"
#include "util/location.h"
#include "util/text.h"

namespace ckptdb::frameworks {
namespace {

constexpr std::string_view kCommitRecord = "_CHECKPOINT_METADATA";
constexpr std::string_view kV1Marker = "orbax.checkpoint";

void add_custom_metadata(std::string name, json::Value metadata, const std::string& location, Documents& documents) {
  const json::Value custom = metadata["custom_metadata"].exists() ? metadata["custom_metadata"] : metadata["custom"];
  if (!documents.are_wanted() || formats::is_blank(custom)) return;
  documents.add(std::move(name), json::to_redacted(custom), location);
}

void note_removed_items(json::Value handlers, const storage::Directory& directory, Save& save) {
  constexpr std::size_t kMostReported = 10;
  std::set<std::string_view> gone;
  for (const json::Member& item : handlers.members()) {
    if (!directory.has(item.name) && gone.size() < kMostReported) gone.insert(item.name);
  }
  for (const std::string_view nested : save.files().nested) gone.erase(name_of(nested));
  for (const std::string_view name : gone) {
    save.health().add(model::Code::item_removed, child_of(directory.location(), name),
                      fmt::format("The item '{}' was saved here and is gone. The others can still be restored.", name));
  }
}

// The directories of a sweep number its jobs.
bool is_name_for_jobs(std::string_view name) {
  return is_one_of(lowercase(name), {"multirun", "sweep", "sweeps", "jobs", "slurm", "runs", "seeds", "folds", "trials",
                                     "experiments", "ensemble", "versions"});
}

// Any save has a commit record, but a manager's steps are composites, and never have the v1 marker.
bool is_managers_step(const storage::Directory& directory, json::Value handlers) {
  if (handlers.type() != json::Type::object || directory.has(kV1Marker)) return false;
  for (const json::Member& item : handlers.members()) {
    const bool is_v1 = contains(item.value.string().value_or(""), "orbax.checkpoint.experimental.v1.");
    if (is_v1 || item.name == "default" || item.name == "metrics") return true;
  }
  // People also save composites themselves, under names such as `resnet_18`.
  const std::string_view name = directory.name();
  return all_digits(name.substr(0, name.find('.'))) && !holds_job_logs(directory) &&
         !is_name_for_jobs(name_of(parent_of(directory.location())));
}

// Before steps had a commit record, only the name of the single item shows a manager.
bool has_managers_item(const storage::Directory& top) {
  return std::ranges::any_of(top.subdirectories(), [](const auto& below) {
    return (below->name() == "default" || below->name().starts_with("default.orbax-checkpoint-tmp")) &&
           !below->has(kCommitRecord);
  });
}

bool has_orbax_files(const storage::Directory* directory) {
  return directory->has(kCommitRecord) || directory->has(kV1Marker) || directory->has("_METADATA") ||
         directory->has("_sharding") || contains(directory->name(), ".orbax-checkpoint-tmp");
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
  if (!save.is_unfinished(directory.location())) note_removed_items(record["item_handlers"], directory, save);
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
    name = name.substr(0, name.find(".orbax-checkpoint-tmp"));
    if (name.ends_with(".partial_save")) name = name.substr(0, name.rfind('.'));
    constexpr std::string_view kPending = ".pending_";
    const std::size_t pending = name.find(kPending);
    const std::string_view stamp = pending != std::string_view::npos ? name.substr(pending + kPending.size()) : "";
    return !stamp.empty() && is_digit(stamp[0]) && contains(stamp, "_") ? name.substr(0, pending) : name;
  }

  // A step that is being replaced is set aside under a name that ends in the time, which is no step.
  [[nodiscard]] std::optional<StepName> parse_step(std::string_view name) const override {
    return contains(name, "._recovery_") ? std::optional(StepName{std::nullopt, std::string(name)}) : std::nullopt;
  }

  [[nodiscard]] bool is_item_name(std::string_view name) const override {
    return is_one_of(name, {"default", "items", "pytree"});
  }

  [[nodiscard]] Mark mark_of(const storage::Directory& directory) const override {
    if (directory.has(kCommitRecord)) return Mark::committed;
    return directory.has(kV1Marker) ? Mark::save : Mark::none;
  }

  [[nodiscard]] std::span<const std::string_view> marker_files() const override {
    static constexpr std::array kMarkers = {kCommitRecord, kV1Marker};
    return kMarkers;
  }

  void read_commit(Save& save) const override {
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
