#include "prune/trashed.h"

#include <fmt/format.h>

#include <algorithm>
#include <filesystem>
#include <set>

#include "analysis/latest/scratch_index.h"
#include "analysis/reclaim/reclaim.h"
#include "db/queries/files.h"
#include "db/update/roots.h"
#include "util/location.h"
#include "util/text.h"

namespace ckptdb::prune {
namespace {

// Finds the runs that have a trash at, under or above one path.
class TrashFinder {
 public:
  TrashFinder(const TrashRequest& request, const Report& report) : index_(request.index), report_(report) {
    if (is_url(request.typed)) throw Fatal(fmt::format("{}: {}", request.typed, kBucketAdvice));
    if (request.typed.empty()) throw Fatal("PATH is empty");
    if (index_ != nullptr) roots_ = db::load_roots(*index_);
    // A symlink may have taken the name that a checkpoint had.
    const std::filesystem::path named = std::filesystem::absolute(request.typed);
    const bool has_name = !is_one_of(named.filename().string(), {"", ".", ".."});
    places_ = {resolve_location(request.typed)};
    if (has_name) places_.insert(child_of(resolve_location(named.parent_path()), named.filename().string()));
    for (std::string_view above : places_) {
      for (; !is_top(above); look_for_trash(std::string(above))) above = parent_of(above);
    }
    const Result<OpenDirectory> top = OpenDirectory::at(resolve_location(request.typed));
    if (top) search(*top);
    if (!top && top.error().cause == Cause::denied) report_({top.error().location, top.error().message});
  }

  [[nodiscard]] const std::set<std::string>& runs() const { return runs_; }

  [[nodiscard]] bool covers(const std::string& location) const {
    return std::ranges::any_of(places_, [&](const std::string& place) { return is_within(location, place); });
  }

 private:
  void look_for_trash(const std::string& directory) {
    std::error_code absent;
    if (std::filesystem::exists(std::filesystem::symlink_status(child_of(directory, model::kTrashName), absent)))
      runs_.insert(directory);
  }

  [[nodiscard]] bool needs_no_search(const std::string& location) const {
    if (index_ == nullptr) return false;
    const auto excludes = [&](const db::Root& root) {
      return location != root.location && is_within(location, root.location) &&
             model::is_excluded(root.options.excludes, root.location, location);
    };
    return std::ranges::any_of(roots_, excludes) ||
           (db::indexed_checkpoint_around(*index_, location) == location &&
            !db::has_checkpoint_below(*index_, location) && !db::has_trash_within(*index_, location));
  }

  void search(const OpenDirectory& directory) {
    const auto names = directory.names();
    if (!names) return report_({directory.location(), names.error().message});
    for (const auto& [name, may_be_directory] : *names) {
      if (name == model::kTrashName) runs_.insert(directory.location());
      const std::string location = child_of(directory.location(), name);
      if (name == model::kTrashName || !may_be_directory || needs_no_search(location)) continue;
      Result<OpenDirectory> below = directory.open(name);
      // A mount may be a snapshot or someone else's disk, unless the index has checkpoints in it.
      if (!below && below.error().cause == Cause::skipped && index_ != nullptr &&
          db::has_checkpoint_within(*index_, location))
        below = OpenDirectory::at(location);
      if (below) search(*below);
      // Other people's private directories are no concern of an ordinary user's.
      if (!below && below.error().cause == Cause::io &&
          directory.look_at(name).map(&Status::is_directory).value_or(true))
        report_({location, below.error().message});
    }
  }

  db::Connection* index_;
  const Report& report_;
  std::vector<db::Root> roots_;
  std::set<std::string> places_;
  std::set<std::string> runs_;
};

// A week is long enough for a survivor to be lost, or for someone to point at what is in the trash.
class LastCheck {
 public:
  explicit LastCheck(db::Connection* index) : index_(index) {}

  Result<> allows_purge(const Trash& trash, const Entry& entry) {
    CKPTDB_TRY(trash.can_purge(entry));
    if (const auto source = index_ != nullptr ? db::new_pointer_to(*index_, trash.origin_of(entry)) : std::nullopt)
      return fail(Cause::changed,
                  fmt::format("{} points at it. Use `undo`, or remove that and run `ckptdb index`.", *source));
    if (!entry.stand_in || has_stand_in(trash, entry)) return {};
    return fail(Cause::changed, "Its run no longer has a good later checkpoint. Use `undo`, or delete it by hand.");
  }

 private:
  bool has_stand_in(const Trash& trash, const Entry& entry) {
    const StandIn& needed = *entry.stand_in;
    const std::string run = needed.run == "." ? trash.run().location() : child_of(trash.run().location(), needed.run);
    if (run != run_) {
      run_ = run;
      try {
        scratch_.emplace(index_, run, model::OptionChanges()).scan({run});
      } catch (const Fatal&) {
        scratch_.reset();
      }
    }
    if (!scratch_) return false;
    db::Statement good = scratch_->views().prepare(R"(
      SELECT checkpoint, saved_at, file_bytes FROM checkpoints
      WHERE run = ? AND series = ? AND is_good AND (step >= ? OR saved_at >= ?) AND has_optimizer IS NOT ?)");
    const Amount lacks_optimizer = entry.reason == to_string(analysis::Reason::optimizer) ? 0 : -1;
    for (good.with(db::Path{run}, needed.series, needed.step, needed.saved_at, lacks_optimizer); good.step();) {
      if (!scratch_->known_fault_in_values(
              {.location = good.path(0), .written_at = good.integer(1), .file_bytes = good.integer(2)}))
        return true;
    }
    return false;
  }

  db::Connection* index_;
  std::string run_;
  std::optional<analysis::ScratchIndex> scratch_;  // Of `run_`.
};

struct Action {
  bool writes = false;
  bool finishes_purges = false;
  std::int64_t trashed_before = INT64_MAX;
  std::function<Result<>(const Trash&, const Entry&)> run{};
};

// Returns whether the path covers any entry.
Result<bool> act_in_run(const std::string& run, const TrashFinder& finder, const Action& action, const Report& report) {
  const Trash trash = CKPTDB_TRY(Trash::of(run, action.writes));
  std::vector<Error> faults;
  bool is_covered = false;
  for (const Entry& entry : CKPTDB_TRY(trash.entries(faults))) {
    if (!finder.covers(trash.origin_of(entry)) && !finder.covers(trash.location_of(entry))) continue;
    is_covered = true;
    if (entry.trashed_at > action.trashed_before) continue;
    Outcome outcome = outcome_for(trash, entry);
    if (const Result<> done = action.run ? action.run(trash, entry) : Result<>(); !done)
      outcome.why_skipped = done.error().message;
    report(outcome);
  }
  for (const Error& fault : faults) {
    if (finder.covers(fault.location)) report({fault.location, fault.message});
  }
  if (action.writes) CKPTDB_TRY(trash.tidy(action.finishes_purges));
  return is_covered;
}

void act(const TrashRequest& request, const Action& action, const Report& report) {
  const TrashFinder finder(request, report);
  bool is_covered = false;
  for (const std::string& run : finder.runs()) {
    const Result<bool> acted = act_in_run(run, finder, action, report);
    if (!acted) report({run, acted.error().message});
    is_covered |= acted.value_or(true);
  }
  std::error_code absent;
  if (!is_covered && !std::filesystem::exists(request.typed, absent))
    throw Fatal(fmt::format("{} does not exist, and nothing in a trash came from there", request.typed));
}

}  // namespace

void list(const TrashRequest& request, const Report& report) { act(request, {}, report); }

void undo(const TrashRequest& request, const Report& report) {
  std::set<std::string> returning;
  const auto would_put_back = [&](const Trash& trash, const Entry& entry) -> Result<> {
    const std::string origin = trash.origin_of(entry);
    if (returning.contains(origin)) return fail(Cause::changed, "Its name has been taken.");
    std::string above = origin;
    while (!is_top(above) && !returning.contains(above)) above = parent_of(above);
    if (is_top(above)) CKPTDB_TRY(trash.can_put_back(entry));
    returning.insert(origin);
    return {};
  };
  Action action{.writes = !request.is_dry_run, .run = &Trash::put_back};
  if (request.is_dry_run) action.run = would_put_back;
  act(request, action, report);
}

void purge(const TrashRequest& request, std::int64_t trashed_before, const Report& report) {
  LastCheck check(request.index);
  const auto purge_entry = [&](const Trash& trash, const Entry& entry) {
    return check.allows_purge(trash, entry).and_then([&] {
      return request.is_dry_run ? Result<>() : trash.purge(entry);
    });
  };
  act(request, {!request.is_dry_run, true, trashed_before, purge_entry}, report);
}

}  // namespace ckptdb::prune
