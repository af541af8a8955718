#include "prune/apply.h"

#include <fmt/format.h>

#include <algorithm>
#include <filesystem>
#include <map>
#include <set>

#include "db/connection/schema.h"
#include "model/frameworks.h"
#include "prune/trash.h"
#include "scan/scan.h"
#include "util/clock.h"
#include "util/human.h"
#include "util/location.h"
#include "util/temporary_directory.h"

namespace ckptdb::prune {
namespace {

using analysis::PlannedRow;

// The rows of one checkpoint move together or not at all, since half of an optimizer is damage.
using Group = std::vector<const PlannedRow*>;
using GroupsByRun = std::map<std::string, std::map<std::string, Group>>;

Outcome skipped(const PlannedRow& row, std::string why) { return {row.path, std::move(why), row.reason}; }

std::optional<std::string> why_never(const PlannedRow& row, const std::vector<db::Root>& roots) {
  if (is_url(row.path)) return std::string(kBucketAdvice);
  const auto holds_it = [&](const db::Root& root) { return is_within(row.checkpoint, root.location); };
  if (!is_within(row.path, row.checkpoint) || std::filesystem::path(row.path).lexically_normal() != row.path ||
      std::ranges::none_of(roots, holds_it))
    return "It lies in no checkpoint of the index.";
  return std::nullopt;
}

std::string holder_of_trash(db::Connection& index, const std::string& run) {
  bool lies_above = index.cached("SELECT 1 FROM settings WHERE experiment = ? AND name = ? AND value IN (1, 'true')")
                        .integer_for(db::Path{run}, model::kUploadsItsRun)
                        .has_value();
  db::Statement& save =
      index.cached("SELECT framework, checkpoint FROM checkpoints WHERE run = ? AND framework NOT NULL");
  for (save.with(db::Path{run}); save.step();)
    lies_above |= model::kListsItsRun.has(save.text(0)) && model::kNumberedByItself.has(save.text(1));
  return lies_above ? std::string(parent_of(run)) : run;
}

// The proof of a row may rest on its siblings, and they may be among what an interrupted `apply` has moved.
Result<> put_back_unfinished(const Trash& trash) {
  std::vector<Error> faults;
  for (const Entry& entry : CKPTDB_TRY(trash.entries(faults))) {
    if (entry.is_unfinished) CKPTDB_TRY(trash.put_back(entry));
  }
  return trash.tidy();
}

// Reports the rows that an earlier `apply` has dealt with, and drops them.
Result<> drop_moved_rows(const std::string& holder, std::map<std::string, Group>& groups, bool is_dry_run,
                         const Report& report) {
  const Trash trash = CKPTDB_TRY(Trash::of(holder, !is_dry_run));
  if (!is_dry_run) CKPTDB_TRY(put_back_unfinished(trash));
  std::vector<Error> faults;
  std::map<std::pair<std::string, std::string>, Entry> moved;
  for (Entry& entry : CKPTDB_TRY(trash.entries(faults))) {
    std::error_code absent;
    if (!std::filesystem::exists(trash.origin_of(entry), absent))
      moved.try_emplace({trash.origin_of(entry), entry.stamp}, entry);
  }
  for (auto& [checkpoint, group] : groups) {
    std::erase_if(group, [&](const PlannedRow* row) {
      const auto found = moved.find({row->path, row->stamp});
      if (found == moved.end()) return false;
      Outcome outcome = outcome_for(trash, found->second);
      outcome.was_done_before = true;
      report(outcome);
      return true;
    });
  }
  std::erase_if(groups, [](const auto& one) { return one.second.empty(); });
  return {};
}

// The plan that `reclaim` gives now for the planned paths alone.
class FreshPlan {
 public:
  FreshPlan(const ApplyRequest& request, const std::vector<db::Root>& roots, const GroupsByRun& runs)
      : request_{request.policy, 0, request.index_file} {
    for (const auto& [run, groups] : runs) {
      for (const auto& [checkpoint, group] : groups) {
        for (const PlannedRow* row : group) paths_.insert(row->path);
      }
    }
    scan(request, roots);
    request_.now = unix_seconds();
    request_.accepts = [this](const std::string& path) { return paths_.contains(path); };
    request_.reads_in_full = true;
    request_.on_progress = [&](std::size_t done, std::size_t total) {
      request.on_progress(fmt::format("Reading what stays: {} of {}", with_commas(done), counted(total, "run")));
    };
    plan_ = planner_.emplace(*index_, analysis::Scope{}).plan(request_);
    for (const analysis::Reclaimable& row : plan_.reclaimable) rows_[row.checkpoint->location].push_back(&row);
  }

  [[nodiscard]] std::optional<std::string> why_not(const Group& group) const {
    const PlannedRow& first = *group.front();
    const auto found = rows_.find(first.checkpoint);
    if (found == rows_.end())
      return plan_.why_not_listed(first.checkpoint, first.reason == to_string(analysis::Reason::optimizer));
    for (const PlannedRow* row : group) {
      const auto fresh = std::ranges::find(found->second, row->path, &analysis::Reclaimable::path);
      if (fresh == found->second.end() || row->seal != row->seal_under(*(*fresh)->rule))
        return "The row or its rule has changed since the plan was made.";
      if (row->stamp != (*fresh)->stamp || row->reason != to_string((*fresh)->reason))
        return "Its files are not as planned.";
      const auto survivor = plan_.stamps.find(row->survivor);
      if (!row->survivor.empty() && (survivor == plan_.stamps.end() || survivor->second != row->survivor_stamp))
        return fmt::format("Its survivor {} is gone, has changed or is not good.", name_of(row->survivor));
    }
    if (group.size() != found->second.size()) return "The plan has only a part of its optimizer state.";
    return std::nullopt;
  }

  [[nodiscard]] const analysis::Reclaimable& row_for(const Group& group) const {
    return *rows_.at(group.front()->checkpoint).front();
  }

 private:
  // A config or a symlink that is newer than the index may lie anywhere in the roots.
  void scan(const ApplyRequest& request, const std::vector<db::Root>& roots) {
    scan::Request scan{.index_file = directory_.path() + "/index.sqlite"};
    for (const db::Root& root : roots) {
      if (!is_url(root.location)) scan.roots.push_back(root.location);
    }
    std::filesystem::copy_file(request.index_file, scan.index_file);
    std::filesystem::permissions(scan.index_file, std::filesystem::perms::owner_write,
                                 std::filesystem::perm_options::add);
    scan::update_index(scan, {.on_progress = [&](const scan::Progress& progress) {
                         request.on_progress("Looking for changes: " + counted(progress.checkpoints, "checkpoint"));
                       }});
    index_ = db::open_for_reading(scan.index_file);
  }

  TemporaryDirectory directory_;
  std::unique_ptr<db::Connection> index_;
  std::set<std::string> paths_;
  analysis::ReclaimRequest request_;
  std::optional<analysis::ReclaimPlanner> planner_;
  analysis::ReclaimPlan plan_;
  std::map<std::string_view, std::vector<const analysis::Reclaimable*>> rows_;  // By checkpoint.
};

class RunMover {
 public:
  RunMover(const Trash& trash, const FreshPlan& fresh, const Report& report)
      : trash_(trash), fresh_(fresh), report_(report) {}

  void move(const std::map<std::string, Group>& groups, bool is_dry_run) {
    std::vector<const Group*> proved;
    for (const auto& [checkpoint, group] : groups) {
      const Result<> is_ready = prepare(group);
      is_ready ? proved.push_back(&group) : skip(group, is_ready.error());
    }
    if (entries_.empty()) return;
    const bool is_below = parent_of(groups.begin()->first) != trash_.run().location();
    const Result<> begun = is_dry_run ? Result<>() : trash_.begin_batch(entries_, unix_seconds(), is_below);
    std::span<const Entry> rest = entries_;
    for (const Group* group : proved) {
      const std::span<const Entry> own = rest.first(group->size());
      rest = rest.subspan(group->size());
      const Result<> moved = begun && !is_dry_run ? take_all(own) : begun;
      if (!moved) skip(*group, moved.error());
      for (const Entry& entry : own.first(moved ? own.size() : 0)) report_(outcome_for(trash_, entry));
    }
    if (is_dry_run) return;
    // A batch with half of an optimizer stays unfinished, so that it is never purged.
    Result<> done = begun && !has_half_ ? trash_.finish_batch(entries_.front().batch) : Result<>();
    if (done) done = trash_.tidy();
    if (!done) report_({trash_.run().location(), done.error().message});
  }

 private:
  void skip(const Group& group, const Error& error) const {
    for (const PlannedRow* row : group) report_(skipped(*row, error.message));
  }

  Result<> prepare(const Group& group) {
    if (std::optional<std::string> why = fresh_.why_not(group)) return fail(Cause::changed, std::move(*why));
    const analysis::Reclaimable& proved = fresh_.row_for(group);
    std::optional<StandIn> stand_in;
    if (proved.survivor != nullptr) {
      stand_in = {std::string(relative_to(proved.survivor->run(), trash_.run().location())), proved.survivor->series,
                  *proved.checkpoint->step, proved.survivor->written_at};
      const OpenDirectory run = CKPTDB_TRY(trash_.run().open(stand_in->run));
      CKPTDB_TRY(run.look_at(std::string(name_of(proved.survivor->location))));
    }
    std::vector<Entry> own;
    for (const PlannedRow* row : group) {
      own.push_back(
          {std::string(relative_to(row->path, trash_.run().location())), row->reason, row->stamp, 0, stand_in});
      CKPTDB_TRY(trash_.prepare(own.back()));
    }
    entries_.insert(entries_.end(), own.begin(), own.end());
    return {};
  }

  Result<> take_all(std::span<const Entry> entries) {
    for (std::size_t i = 0; i < entries.size(); ++i) {
      const Result<> taken = trash_.take(entries[i]);
      if (taken) continue;
      for (const Entry& earlier : entries.first(i)) has_half_ |= !trash_.put_back(earlier);
      return taken;
    }
    return {};
  }

  const Trash& trash_;
  const FreshPlan& fresh_;
  const Report& report_;
  std::vector<Entry> entries_;
  bool has_half_ = false;
};

void skip_all(const std::map<std::string, Group>& groups, const Error& error, const Report& report) {
  for (const auto& [checkpoint, group] : groups) {
    for (const PlannedRow* row : group) report(skipped(*row, error.message));
  }
}

}  // namespace

void apply(const ApplyRequest& request, const Report& report) {
  const std::unique_ptr<db::Connection> index = db::open_for_reading(request.index_file);
  const std::vector<db::Root> roots = db::load_roots(*index);
  GroupsByRun runs;
  std::set<std::string_view> seen;
  for (const PlannedRow& row : request.rows) {
    if (std::optional<std::string> why = why_never(row, roots)) {
      report(skipped(row, std::move(*why)));
    } else if (seen.insert(row.path).second) {
      runs[std::string(parent_of(row.checkpoint))][row.checkpoint].push_back(&row);
    }
  }
  for (auto run = runs.begin(); run != runs.end();) {
    const Result<> opened =
        drop_moved_rows(holder_of_trash(*index, run->first), run->second, request.is_dry_run, report);
    if (!opened) skip_all(run->second, opened.error(), report);
    run = opened && !run->second.empty() ? std::next(run) : runs.erase(run);
  }
  if (runs.empty()) return;

  const FreshPlan fresh(request, roots, runs);
  for (const auto& [run, groups] : runs) {
    const Result<Trash> trash = Trash::of(holder_of_trash(*index, run), !request.is_dry_run);
    trash ? RunMover(*trash, fresh, report).move(groups, request.is_dry_run) : skip_all(groups, trash.error(), report);
  }
}

}  // namespace ckptdb::prune
