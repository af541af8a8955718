#include "analysis/reclaim/storage_state.h"

#include <fmt/core.h>

#include <algorithm>
#include <filesystem>

#include "util/clock.h"
#include "util/location.h"

namespace ckptdb::analysis {
namespace {

bool is_reached_through_link(const std::string& location) { return resolve_location(location) != location; }

std::string as_clause(const Error& error) {
  if (error.cause == Cause::missing) return "is gone";
  if (error.cause == Cause::unsupported) return "is no longer a checkpoint";
  return fmt::format("cannot be read ({})", error.message);
}

std::optional<Hold> hold_on(const checkpoint::Survey& survey, std::uint64_t device_of_run) {
  const storage::Directory* top = survey.place.directory.get();
  if (is_reached_through_link(survey.place.location)) return Hold::behind_link;
  if (!survey.nested.empty()) return Hold::contains_checkpoint;
  if (survey.holds_mount_point || (top != nullptr && (top->is_mount_point() || top->device() != device_of_run))) {
    return Hold::contains_mount_point;
  }
  for (const storage::Directory* directory : survey.directories) {
    for (const storage::Skipped& skipped : directory->skipped()) {
      if (skipped.why == storage::Skipped::Why::excluded) return Hold::contains_excluded;
    }
  }
  return std::nullopt;
}

// Deleting a symlink frees nothing of what it leads to.
void count_own_files(const checkpoint::Survey& survey, std::uint64_t device, CheckpointLook& look) {
  const auto count = [&](const storage::Entry& file) {
    if (file.is_link()) return;
    if (file.hard_links > 1) {
      look.shared_files.push_back({{device, file.inode}, file.hard_links, file.size});
    } else {
      look.unshared_bytes = saturating_plus(look.unshared_bytes, file.size);
    }
  };
  if (survey.place.file) count(*survey.place.file);
  const bool may_leave = survey.place.context->options.follow_symlinks && !survey.tally.links.empty();
  for (const storage::Directory* directory : survey.directories) {
    if (may_leave && is_reached_through_link(directory->location())) continue;
    for (const storage::Entry& file : directory->files()) count(file);
  }
}

void collect_symlinks(const checkpoint::Survey& survey, std::vector<std::string>& symlinks) {
  for (const storage::Directory* directory : survey.directories) {
    const auto collect = [&](const storage::Entry& entry) {
      if (entry.is_link()) symlinks.push_back(child_of(directory->location(), entry.name));
    };
    for (const storage::Entry& file : directory->files()) collect(file);
    for (const storage::Skipped& skipped : directory->skipped()) collect(skipped.entry);
  }
}

CheckpointLook look_at_checkpoint(const CheckpointRow& checkpoint, const RootStorage& storage,
                                  std::uint64_t device_of_run, std::vector<std::string>& symlinks) {
  const Result<checkpoint::Survey> survey = storage.survey(checkpoint.location);
  if (!survey) return {.doubt = as_clause(survey.error())};
  collect_symlinks(*survey, symlinks);
  if (!survey->errors.empty()) return {.doubt = as_clause(survey->errors.front())};
  if (!checkpoint.fingerprint) return {.doubt = "was not read in full by the last scan"};
  if (checkpoint.fingerprint != survey->tally.fingerprint()) return {.doubt = "has changed since the last scan"};
  CheckpointLook look{.hold = hold_on(*survey, device_of_run),
                      .modified_at = survey->tally.newest_modified_ns / kNanosecondsPerSecond};
  count_own_files(*survey, device_of_run, look);
  return look;
}

std::filesystem::path trace_path(const std::filesystem::path& absolute, std::vector<std::string>& needs,
                                 int& hops_left) {
  std::filesystem::path reached;
  for (const std::filesystem::path& part : absolute) {
    if (part.empty() || part == ".") continue;
    if (part == "..") needs.push_back(reached.string());
    reached = part == ".." ? reached.parent_path() : reached / part;
    std::error_code not_a_link;
    const std::filesystem::path target = std::filesystem::read_symlink(reached, not_a_link);
    if (not_a_link || hops_left-- <= 0) continue;
    needs.push_back(reached.string());
    reached = trace_path(reached.parent_path() / target, needs, hops_left);
  }
  return reached;
}

}  // namespace

RunLook look_at_run(std::span<const CheckpointRow> run, Storages& storages) {
  const std::string location(run.front().run());
  const RootStorage& storage = storages.of(run.front().location);
  const Result<storage::Listing> listing = storage.source().list(location);
  if (!listing) return {.doubt = "it " + as_clause(listing.error())};

  RunLook look{.symlinks = symlinks_in(location, *listing)};
  std::set<std::string_view> indexed;
  for (const CheckpointRow& checkpoint : run) {
    indexed.insert(name_of(checkpoint.location));
    look.checkpoints.push_back(
        look_at_checkpoint(checkpoint, storages.of(checkpoint.location), listing->device, look.symlinks));
  }
  if (is_url(location)) return look;
  // A step saved since the scan may link into an older one.
  for (const storage::Entry& entry : listing->entries) {
    if (entry.kind != storage::Kind::directory || entry.is_link() || indexed.contains(entry.name)) continue;
    if (const auto survey = storage.survey(child_of(location, entry.name))) collect_symlinks(*survey, look.symlinks);
  }
  return look;
}

std::vector<std::string> symlinks_in(const std::string& directory, const storage::Listing& listing) {
  std::vector<std::string> symlinks;
  for (const storage::Entry& entry : listing.entries) {
    if (entry.is_link()) symlinks.push_back(child_of(directory, entry.name));
  }
  return symlinks;
}

std::vector<std::string> needs_of_symlink(const std::string& link) {
  std::vector<std::string> needs;
  int hops_left = 40;
  const std::filesystem::path target = trace_path(link, needs, hops_left);
  needs.push_back(target.string());
  return needs;
}

}  // namespace ckptdb::analysis
