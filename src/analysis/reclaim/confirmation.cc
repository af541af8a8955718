#include "analysis/reclaim/confirmation.h"

#include <fmt/format.h>

#include <algorithm>
#include <atomic>
#include <mutex>
#include <set>

#include "analysis/reclaim/index_holds.h"
#include "checkpoint/notes.h"
#include "model/frameworks.h"
#include "model/health/siblings.h"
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
  return {.hold = first_hold_on_storage(*survey, device_of_run),
          .modified_at = survey->tally.newest_modified_ns / kNanosecondsPerSecond,
          .files = files_at(checkpoint.location, *survey, device_of_run),
          .device = device_of_run};
}

// The symlinks that --exclude hides count too.
std::vector<std::string> symlinks_in(const std::string& directory, const storage::Listing& listing) {
  std::vector<std::string> symlinks;
  for (const storage::Entry& entry : listing.entries) {
    if (entry.is_link()) symlinks.push_back(child_of(directory, entry.name));
  }
  return symlinks;
}

// Whether everything under a directory belongs to one array store, such as a zarr group.
bool is_array_store(std::string_view directory, const storage::Listing& listing) {
  const auto marks_store = [](const storage::Entry& entry) { return model::kArrayStore.has(entry.name); };
  return directory.ends_with(model::kDataStoreEnding) || std::ranges::any_of(listing.entries, marks_store);
}

struct RunState {
  std::optional<std::string> mismatch;
  std::optional<Hold> hold;                  // Applies to all the run's checkpoints.
  std::vector<CheckpointState> checkpoints;  // One for each of the run's rows. Empty if there is a mismatch.
  std::vector<std::string> symlinks;         // Those in the run's directory and in its checkpoints, indexed or not.
  std::vector<model::Mention> pointers{};    // What the run's trackers and notes name now.
};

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

class Confirmer {
 public:
  Confirmer(Selection& selection, Storages& storages, const ReclaimRequest& request)
      : selection_(selection), storages_(storages), request_(request) {}

  Confirmation confirm() && {
    std::vector<std::span<const CheckpointRow>> runs = by_run(selection_.rows);
    std::erase_if(runs, [&](std::span<const CheckpointRow> run) {
      return std::ranges::none_of(run, [&](const CheckpointRow& one) { return is_candidate(one); });
    });
    if (runs.empty()) return {};
    look_above(runs);
    std::vector<RunState> states(runs.size());
    std::atomic<std::size_t> done = 0;
    const auto read_run = [&](std::size_t i) {
      states[i] = read_run_state(runs[i], storages_);
      ++done;
    };
    Workers().run(runs.size(), storages_.suitable_jobs(), read_run, [&] {
      if (request_.on_progress) request_.on_progress(done, runs.size());
    });
    for (std::size_t i = 0; i < runs.size(); ++i) apply_run_state(runs[i], std::move(states[i]));
    return std::move(result_);
  }

 private:
  bool is_candidate(const CheckpointRow& one) { return selection_.decision_for(one).is_candidate; }

  // Lists the directories above the runs. One may be an array store, or hold a symlink made since the scan.
  void look_above(const std::vector<std::span<const CheckpointRow>>& runs) {
    std::set<std::string> distinct;
    for (const std::span<const CheckpointRow> run : runs) {
      const std::string& root = storages_.of(run.front().location).root();
      for (std::string_view below = run.front().run(); below.size() > root.size(); below = parent_of(below)) {
        distinct.emplace(parent_of(below));
      }
    }
    const std::vector<std::string> directories(distinct.begin(), distinct.end());
    std::mutex mutex;
    const auto look_at = [&](std::size_t i) {
      const Result<storage::Listing> listing = storages_.of(directories[i]).source().list(directories[i]);
      if (!listing) return;
      const std::scoped_lock lock(mutex);
      if (is_array_store(directories[i], *listing)) array_stores_.push_back(directories[i]);
      for (std::string& link : symlinks_in(directories[i], *listing)) result_.symlinks.insert(std::move(link));
    };
    Workers().run(directories.size(), storages_.suitable_jobs(), look_at, [] {});
  }

  // Complete checkpoints must match the index as candidates must, since the keep rules counted them and they include
  // the survivors. A save in progress may change.
  std::optional<std::string> first_mismatch(std::span<const CheckpointRow> run, const RunState& state) {
    if (state.mismatch) return state.mismatch;
    for (std::size_t i = 0; i < run.size(); ++i) {
      const std::optional<std::string>& mismatch = state.checkpoints[i].mismatch;
      if (mismatch && (is_candidate(run[i]) || run[i].status == model::Status::complete)) {
        return fmt::format("{} {}", name_of(run[i].location), *mismatch);
      }
    }
    return std::nullopt;
  }

  [[nodiscard]] std::optional<Held> first_hold(const Step& step, const CheckpointState& current,
                                               const RunState& run) const {
    if (is_too_recent(step, current.modified_at, request_.now)) return Held{Hold::recent};
    if (const std::optional<Hold> hold = run.hold ? run.hold : current.hold) return Held{*hold};
    for (const model::Mention& pointer : run.pointers) {
      if (step.rules->heeds(pointer.kind) && !step.rules->overruled.contains(Hold::pointed_at) &&
          model::names_own_checkpoint(pointer.value, name_of(step.row->location), step.row->step))
        return Held{Hold::pointed_at, pointer.source};
    }
    return std::nullopt;
  }

  void apply_run_state(std::span<const CheckpointRow> run, RunState state) {
    result_.symlinks.insert(state.symlinks.begin(), state.symlinks.end());
    if (const std::optional<std::string> mismatch = first_mismatch(run, state)) {
      result_.mismatched_runs.push_back({std::string(run.front().run()), *mismatch});
      for (const CheckpointRow& row : run) selection_.decision_for(row) = {};
      return;
    }
    const auto is_around = [&](const std::string& store) { return is_within(run.front().run(), store); };
    if (std::ranges::any_of(array_stores_, is_around)) state.hold = Hold::inside_checkpoint;
    for (std::size_t i = 0; i < run.size(); ++i) {
      const std::optional<Held> held = first_hold(selection_.step_of(run[i]), state.checkpoints[i], state);
      if (held && is_candidate(run[i])) selection_.decision_for(run[i]) = {.held = held};
      result_.checkpoints.emplace(selection_.position_of(run[i]), std::move(state.checkpoints[i]));
    }
  }

  Selection& selection_;
  Storages& storages_;
  const ReclaimRequest& request_;
  std::vector<std::string> array_stores_;
  Confirmation result_;
};

}  // namespace

FilesAt files_at(const std::string& path, const checkpoint::Survey& survey, std::uint64_t device) {
  FilesAt files{path};
  const auto count = [&](const std::string& location, const storage::Entry& file) {
    if (file.is_link() || !is_within(location, path)) return;
    files.stamp.add(relative_to(location, path), file.size, file.modified_ns);
    files.bytes = saturating_plus(files.bytes, file.size);
    if (file.hard_links > 1) {
      files.hard_links.push_back({fmt::format("{} {}", device, file.inode), file.hard_links, file.size});
    } else {
      files.unshared_bytes = saturating_plus(files.unshared_bytes, file.size);
    }
  };
  if (survey.place.file) count(survey.place.location, *survey.place.file);
  const bool may_have_followed_links = survey.place.context->options.follow_symlinks && !survey.tally.links.empty();
  for (const auto& [directory, signs, is_plain] : survey.directories) {
    if (may_have_followed_links && is_reached_through_link(directory->location())) continue;
    for (const storage::Entry& file : directory->files()) count(child_of(directory->location(), file.name), file);
  }
  return files;
}

Confirmation confirm_on_storage(Selection& selection, Storages& storages, const ReclaimRequest& request) {
  return Confirmer(selection, storages, request).confirm();
}

}  // namespace ckptdb::analysis
