#include "analysis/reclaim/storage_state.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "checkpoint/notes.h"
#include "model/frameworks.h"
#include "util/clock.h"
#include "util/location.h"
#include "util/text.h"

namespace ckptdb::analysis {
namespace {

bool is_reached_through_link(const std::string& location) { return resolve_location(location) != location; }

std::string describe_as_mismatch(const Error& error) {
  if (error.cause == Cause::missing) return "is gone";
  if (error.cause == Cause::unsupported) return "is no longer a checkpoint";
  return fmt::format("cannot be read ({})", error.message);
}

std::optional<Hold> first_hold_on_storage(const checkpoint::Survey& survey, std::uint64_t device_of_run) {
  const storage::Directory* top = survey.place.directory.get();
  if (is_reached_through_link(survey.place.location)) return Hold::behind_link;
  // A file of a format's own structure, such as a bundle's index, is one of several even where the others are gone.
  const bool is_one_of_set = top == nullptr && survey.place.file_format->is_own_file(survey.place.file->name);
  if (!survey.place.parts.empty() || is_one_of_set) return Hold::several_files;
  if (!survey.nested.empty()) return Hold::contains_checkpoint;
  if (survey.holds_mount_point || (top != nullptr && (top->is_mount_point() || top->device() != device_of_run))) {
    return Hold::contains_mount_point;
  }
  for (const auto& [directory, signs, is_plain] : survey.directories) {
    for (const storage::Skipped& skipped : directory->skipped()) {
      if (skipped.why == storage::Skipped::Why::excluded) return Hold::contains_excluded;
    }
  }
  return std::nullopt;
}

// Deleting a symlink does not free its target, so only the checkpoint's own files count.
void count_own_files(const checkpoint::Survey& survey, std::uint64_t device, CheckpointState& state) {
  const auto count = [&](const storage::Entry& file) {
    if (file.is_link()) return;
    if (file.hard_links > 1) {
      state.hard_linked_files.push_back({{device, file.inode}, file.hard_links, file.size});
    } else {
      state.unshared_bytes = saturating_plus(state.unshared_bytes, file.size);
    }
  };
  if (survey.place.file) count(*survey.place.file);
  const bool may_have_followed_links = survey.place.context->options.follow_symlinks && !survey.tally.links.empty();
  for (const auto& [directory, signs, is_plain] : survey.directories) {
    if (may_have_followed_links && is_reached_through_link(directory->location())) continue;
    for (const storage::Entry& file : directory->files()) count(file);
  }
}

void collect_symlinks(const checkpoint::Survey& survey, std::vector<std::string>& symlinks) {
  for (const auto& [directory, signs, is_plain] : survey.directories) {
    const auto collect = [&](const storage::Entry& entry) {
      if (entry.is_link()) symlinks.push_back(child_of(directory->location(), entry.name));
    };
    for (const storage::Entry& file : directory->files()) collect(file);
    for (const storage::Skipped& skipped : directory->skipped()) collect(skipped.entry);
  }
}

CheckpointState read_checkpoint_state(const CheckpointRow& checkpoint, const RootStorage& storage,
                                      std::uint64_t device_of_run, std::vector<std::string>& symlinks) {
  const Result<checkpoint::Survey> survey = storage.survey(checkpoint.location);
  if (!survey) return {.mismatch = describe_as_mismatch(survey.error())};
  collect_symlinks(*survey, symlinks);
  if (!survey->errors.empty()) return {.mismatch = describe_as_mismatch(survey->errors.front())};
  if (!checkpoint.fingerprint) return {.mismatch = "was not read in full by the last scan"};
  if (checkpoint.fingerprint != survey->tally.fingerprint()) return {.mismatch = "has changed since the last scan"};
  CheckpointState state{.hold = first_hold_on_storage(*survey, device_of_run),
                        .modified_at = survey->tally.newest_modified_ns / kNanosecondsPerSecond};
  count_own_files(*survey, device_of_run, state);
  return state;
}

}  // namespace

RunState read_run_state(std::span<const CheckpointRow> run, Storages& storages) {
  const std::string location(run.front().run());
  const RootStorage& storage = storages.of(run.front().location);
  const Result<storage::Listing> listing = storage.source().list(location);
  if (!listing) return {.mismatch = "it " + describe_as_mismatch(listing.error())};

  RunState state{.symlinks = symlinks_in(location, *listing)};
  // In a read-only directory, `rm -r` would empty a checkpoint and then fail to remove it.
  if (listing->is_read_only) state.hold = Hold::read_only;
  if (is_array_store(location, *listing)) state.hold = Hold::inside_checkpoint;
  // A run may have been rolled back, or have noted a new best, since the scan.
  if (std::ranges::any_of(listing->entries, [](auto& one) {
        return one.kind == storage::Kind::file && checkpoint::is_pointer_file(one);
      })) {
    storage::Directory directory(storage.context(), location);
    const Result<> read =
        directory.open() ? checkpoint::add_mentions_in_pointer_files(directory, state.pointers) : directory.open();
    if (!read) return {.mismatch = "its tracker " + describe_as_mismatch(read.error())};
  }
  std::set<std::string_view> indexed;
  for (const CheckpointRow& checkpoint : run) {
    indexed.insert(name_of(checkpoint.location));
    state.checkpoints.push_back(
        read_checkpoint_state(checkpoint, storages.of(checkpoint.location), listing->device, state.symlinks));
  }
  if (!storage.source().traits().has_directories) return state;
  // A step saved since the scan may link into an older one.
  for (const storage::Entry& entry : listing->entries) {
    if (entry.kind != storage::Kind::directory || entry.is_link() || indexed.contains(entry.name)) continue;
    if (const auto survey = storage.survey(child_of(location, entry.name))) collect_symlinks(*survey, state.symlinks);
  }
  return state;
}

std::vector<std::string> symlinks_in(const std::string& directory, const storage::Listing& listing) {
  std::vector<std::string> symlinks;
  for (const storage::Entry& entry : listing.entries) {
    if (entry.is_link()) symlinks.push_back(child_of(directory, entry.name));
  }
  return symlinks;
}

bool is_array_store(std::string_view directory, const storage::Listing& listing) {
  const auto marks_store = [](const storage::Entry& entry) { return model::kArrayStore.has(entry.name); };
  return directory.ends_with(".zarr") || std::ranges::any_of(listing.entries, marks_store);
}

}  // namespace ckptdb::analysis
