#include "analysis/latest/other_saves.h"

#include <fmt/format.h>

#include <utility>

#include "analysis/common/root_storage.h"
#include "checkpoint/archives.h"
#include "checkpoint/names.h"
#include "model/health/resume_order.h"
#include "storage/archive/archive.h"
#include "util/location.h"
#include "util/text.h"

namespace ckptdb::analysis {
namespace {

bool is_named_like_step(std::string_view location) {
  return checkpoint::parse_step(name_of(location)).is_certain || all_digits(name_of(location));
}

// A number that may not be a step, as in `resnet_50.h5`, counts only if the file is no older than `chosen`.
bool may_be_newer(const checkpoint::UnreadSave& save, const model::CheckpointFacts& chosen) {
  const std::int64_t written_at = save.written_at.value_or(INT64_MAX);
  if (chosen.step && save.step > chosen.step) return save.step_is_certain || written_at >= chosen.written_at;
  if (chosen.step && save.step_is_certain) return false;
  return save.written_at && written_at > chosen.written_at + model::kOneSaveSeconds;
}

std::string describe_unread(const std::string& location) {
  return fmt::format("{} looks like a save, and ckptdb cannot read it.", location);
}

std::string describe_unsearched(const Error& error) {
  return fmt::format("Not everything could be read. {}: {}.", error.location, error.message);
}

// What is missing from an archive that is cut short may have been lost with its end.
void refuse_if_not_whole(const RootStorage& storage, const std::string& directory) {
  const Result<storage::Listing> listing = storage.source().list(directory);
  if (listing && listing->archive && listing->archive->fault)
    throw Fatal(fmt::format("{}: {}", listing->archive->location, listing->archive->fault->message));
}

}  // namespace

OtherSaves::OtherSaves(db::Connection& views, const db::Root& root, std::string location, std::set<std::string> runs)
    : views_(views), root_(root), location_(std::move(location)), runs_(std::move(runs)) {
  // A save in which no item was found may be in a format that ckptdb does not read, so it is not "known".
  db::Statement row = views.prepare(R"(
    SELECT checkpoint, step, archive FROM checkpoints
    WHERE status != 'metadata_only' OR checkpoint_id IN (SELECT checkpoint_id FROM items))");
  while (row.step()) {
    known_.insert(row.path(0));
    if (!row.is_null(2) && !is_within(location_, row.path(2)) && row.path(0) != row.path(2)) {
      Amount& highest = highest_step_by_archive_[row.path(2)];
      highest = std::max(highest, row.amount(1));
    } else if (!row.is_null(1)) {
      known_steps_.insert(row.integer(1));
    }
  }
}

void OtherSaves::refuse_steps_elsewhere() const {
  for (db::Statement link = views_.prepare("SELECT symlink FROM symlinks"); link.step();) {
    const std::string path = link.path(0);
    if (runs_.contains(std::string(parent_of(path))) && is_named_like_step(path) && !root_.options.follow_symlinks) {
      throw Fatal(fmt::format("{} is a symlink. Add --follow-symlinks", path));
    }
  }
  db::Statement row =
      views_.prepare("SELECT run, experiment, archive FROM checkpoints WHERE step NOT NULL ORDER BY run");
  while (row.step()) {
    if (row.is_null(2) || is_within(location_, row.path(2))) refuse_in_favour_of(row.path(0), row.path(1));
  }
}

void OtherSaves::refuse_checkpoints_elsewhere() const {
  db::Statement row = views_.prepare(R"(
    SELECT checkpoint, run, experiment, checkpoint_id IN (SELECT checkpoint_id FROM role_sizes WHERE role = 'optimizer' AND tensor_count > 0)
    FROM checkpoints WHERE checkpoint NOT IN (SELECT location FROM problems WHERE code = 'in_trash') ORDER BY run)");
  while (row.step()) {
    const std::string checkpoint = row.path(0);
    const std::string run = row.path(1);
    if (runs_.contains(run) || checkpoint == location_) continue;
    // Weights alone, under a name such as `pretrained`, are what a new job starts from.
    const bool is_starting_point = row.integer(3) == 0 && is_within(checkpoint, location_) &&
                                   checkpoint::names_a_starting_point(relative_to(checkpoint, location_));
    if (!is_starting_point) refuse_in_favour_of(run, row.path(2));
  }
}

void OtherSaves::refuse_in_favour_of(const std::string& run, const std::string& experiment) const {
  if (!is_within(run, location_)) {
    throw Fatal(fmt::format("{} is a checkpoint or a part of one. Name its run, {}", location_, run));
  }
  throw Fatal(
      fmt::format("{} is neither a run nor an experiment. Name one under it, such as {}", location_, experiment));
}

std::map<std::int64_t, std::string> OtherSaves::steps_taken_for_runs(const model::CheckpointFacts& chosen) const {
  std::map<std::int64_t, std::string> folders;
  const std::string_view run = parent_of(chosen.location);
  for (const std::string& location : known_) {
    if (!chosen.step || location == run || !is_within(location, run)) continue;
    const std::string_view below = relative_to(location, run);
    std::string folder = child_of(run, below.substr(0, below.find('/')));
    if (known_.contains(folder)) continue;
    const checkpoint::StepName name = checkpoint::step_at(folder, root_.options);
    if (name.step && name.series == chosen.series) folders.try_emplace(*name.step, std::move(folder));
  }
  return folders;
}

std::optional<std::string> OtherSaves::unread_save_after(const model::CheckpointFacts& chosen,
                                                         const OlderSteps& hidden) const {
  if (chosen.location == location_) return std::nullopt;
  if (const auto folders = steps_taken_for_runs(chosen); !folders.empty() && folders.rbegin()->first > chosen.step)
    return fmt::format("{} is named like a later step, but holds checkpoints of its own.", folders.rbegin()->second);
  for (const std::string& run : runs_) {
    const db::Root root{run, root_.options};
    const RootStorage storage(root, hidden.hide_in(RootStorage::open(root)));
    storage::Directory directory(storage.context(), run);
    const auto saves = checkpoint::likely_saves_in(directory, storage.layout(), known_, chosen.step);
    if (!saves && saves.error().cause == Cause::missing) continue;
    if (!saves) return describe_unsearched(saves.error());
    for (const checkpoint::UnreadSave& save : *saves) {
      if (const auto packed = highest_step_by_archive_.find(save.location); packed != highest_step_by_archive_.end()) {
        if (packed->second <= chosen.step) continue;
        return fmt::format("{} holds step {}, which may be further.", save.location, *packed->second);
      }
      // A file with the number of a step that was passed over is a part of that step.
      const bool is_of_known_step = save.step && known_steps_.contains(*save.step);
      if (!is_of_known_step && may_be_newer(save, chosen)) return describe_unread(save.location);
    }
  }
  return std::nullopt;
}

std::optional<std::string> OtherSaves::any_unread_archive() const {
  db::Statement row = views_.prepare("SELECT location, message FROM problems WHERE checkpoint_id IS NULL ORDER BY 1");
  while (row.step()) {
    const std::string file = row.path(0);
    if (archive::is_named_like_archive(name_of(file)) && !checkpoint::names_a_data_set(name_of(file)))
      return fmt::format("{}: {}", file, row.text(1));
  }
  return std::nullopt;
}

std::optional<std::string> OtherSaves::any_unread_save() const {
  for (const std::string& run : runs_) {
    if (run != location_ && is_within(run, location_)) continue;
    const RootStorage storage({run, root_.options});
    const std::shared_ptr<void> sweep = storage.source().expect_walk(run);
    const Result<storage::Entry> entry = storage.source().stat(run);
    if (entry && entry->kind != storage::Kind::directory) {
      return known_.contains(run) ? std::nullopt : std::optional(describe_unread(run));
    }
    storage::Directory directory(storage.context(), run);
    const auto save = checkpoint::first_possible_save_in(directory, storage.layout(), known_);
    if (!save) return describe_unsearched(save.error());
    if (*save) return describe_unread(**save);
  }
  return std::nullopt;
}

void refuse_absent_storage(const std::string& location, const db::Root& root, db::Connection* users_index) {
  const RootStorage storage(root);
  const auto is_absent = [&](const std::string& directory, bool may_be_empty) {
    const Result<storage::Listing> listing = storage.source().list(directory);
    return listing ? listing->entries.empty() && !may_be_empty : listing.error().cause == Cause::missing;
  };
  for (std::string above(parent_of(location));; above = std::string(parent_of(above))) {
    if (is_top(above) && is_absent(above, true)) throw Fatal(fmt::format("there is no bucket {}", above));
    if (is_top(above)) break;
    const Result<storage::Entry> entry = storage.source().stat(above);
    if (!entry) continue;
    if (entry->is_in_archive() || archive::is_named_like_archive(entry->name)) refuse_if_not_whole(storage, above);
    if (entry->kind == storage::Kind::directory || storage.source().list(above)) break;
    throw Fatal(
        fmt::format("{} is a file, and ckptdb cannot look for {} inside it", above, relative_to(location, above)));
  }

  // A root that is missing or empty suggests an unmounted disk. Deleting one run leaves the rest of the root.
  if (users_index == nullptr) return;
  db::Statement row = users_index->prepare("SELECT root FROM checkpoints WHERE " + db::within("checkpoint"));
  if (!row.with(db::Path{location}).step()) return;
  const std::string indexed_root = row.path(0);
  if (is_within(indexed_root, location) || !is_absent(indexed_root, false)) return;
  throw Fatal(fmt::format(
      "the index has checkpoints in {}, but its root {} is missing or empty. Mount it, or run `ckptdb forget` on it",
      location, indexed_root));
}

}  // namespace ckptdb::analysis
