#include "frameworks/orbax/orbax.h"

#include <fmt/core.h>

#include <array>
#include <set>

#include "decode/json/canonical.h"
#include "formats/json_file.h"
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
    return contains(name, "._recovery_") ? std::optional(StepName{std::nullopt, name}) : std::nullopt;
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
