#include "analysis/reclaim/reclaim.h"

#include <fmt/core.h>

#include <algorithm>
#include <atomic>

#include "analysis/common/tensor_bytes.h"
#include "analysis/reclaim/candidates.h"
#include "analysis/reclaim/storage_state.h"
#include "util/location.h"

namespace ckptdb::analysis {
namespace {

using model::Status;

class ReclaimPlanner {
 public:
  ReclaimPlanner(db::Connection& index, const Scope& scope, const ReclaimRequest& request)
      : index_(index),
        request_(request),
        checkpoints_(load_checkpoint_rows(index, scope)),
        choices_(choose_candidates(index, checkpoints_, request)),
        looks_(checkpoints_.size()),
        storages_(index) {}

  ReclaimPlan plan() && {
    confirm_on_storage();
    hold_what_symlinks_need();
    const ScanTimes scans(index_);
    for (std::size_t i = 0; i < checkpoints_.size(); ++i) {
      const CheckpointRow& one = checkpoints_[i];
      if (choices_[i].hold) plan_.held[*choices_[i].hold].push_back(one.location);
      if (!choices_[i].is_candidate) {
        count_optimizer_state(one);
        continue;
      }
      plan_.reclaimable.push_back({one.location, *one.step, one.status == Status::incomplete,
                                   std::max(one.written_at, looks_[i].modified_at), one.file_bytes,
                                   freed_by(looks_[i])});
      if (const Amount seen = scans.last_seen(storages_.of(one.location).root())) {
        plan_.oldest_scan_at = std::min(plan_.oldest_scan_at.value_or(*seen), *seen);
      }
    }
    return std::move(plan_);
  }

 private:
  [[nodiscard]] std::size_t place_of(const CheckpointRow& one) const { return &one - checkpoints_.data(); }
  [[nodiscard]] bool is_candidate(const CheckpointRow& one) const { return choices_[place_of(one)].is_candidate; }

  void confirm_on_storage() {
    std::vector<std::span<const CheckpointRow>> runs = by_run(checkpoints_);
    std::erase_if(runs, [&](std::span<const CheckpointRow> run) {
      return std::none_of(run.begin(), run.end(), [&](const CheckpointRow& one) { return is_candidate(one); });
    });
    for (const std::span<const CheckpointRow> run : runs) note_directories_above(run.front());
    std::vector<RunLook> looks(runs.size());
    std::atomic<std::size_t> done = 0;
    const auto look = [&](std::size_t i) {
      looks[i] = look_at_run(runs[i], storages_);
      ++done;
    };
    Workers().run(runs.size(), storages_.suitable_jobs(), look, [&] {
      if (request_.on_progress) request_.on_progress(done, runs.size());
    });
    for (std::size_t i = 0; i < runs.size(); ++i) judge_run(runs[i], std::move(looks[i]));
  }

  // An alias made since the scan is most likely in the run or above it.
  void note_directories_above(const CheckpointRow& checkpoint) {
    const RootStorage& storage = storages_.of(checkpoint.location);
    if (is_url(checkpoint.location)) return;
    for (std::string_view below = checkpoint.run(); below.size() > storage.root().size(); below = parent_of(below)) {
      const std::string directory(parent_of(below));
      if (!directories_above_.insert(directory).second) return;
      const Result<storage::Listing> listing = storage.source().list(directory);
      if (!listing) continue;
      for (std::string& link : symlinks_in(directory, *listing)) symlinks_.insert(std::move(link));
    }
  }

  void judge_run(std::span<const CheckpointRow> run, RunLook look) {
    symlinks_.insert(look.symlinks.begin(), look.symlinks.end());
    // The rules counted only complete checkpoints, so only those need be there. A save in progress may change.
    for (std::size_t i = 0; i < run.size() && !look.doubt; ++i) {
      const std::optional<std::string>& doubt = look.checkpoints[i].doubt;
      if (doubt && (is_candidate(run[i]) || is_relied_on(run[i]))) {
        look.doubt = fmt::format("{} {}", name_of(run[i].location), *doubt);
      }
    }
    if (look.doubt) plan_.mismatched_runs.push_back({std::string(run.front().run()), *look.doubt});
    for (std::size_t i = 0; i < run.size(); ++i) {
      Choice& choice = choices_[place_of(run[i])];
      if (look.doubt) choice = {};
      if (!choice.is_candidate) continue;
      const CheckpointLook& seen = looks_[place_of(run[i])] = std::move(look.checkpoints[i]);
      choice.hold = is_too_recent(run[i], seen.modified_at, request_) ? Hold::recent : seen.hold;
      choice.is_candidate = !choice.hold;
    }
  }

  static bool is_relied_on(const CheckpointRow& checkpoint) { return checkpoint.status == Status::complete; }

  // Both where the index says that a link led, and where it leads now.
  void hold_what_symlinks_need() {
    std::map<std::string_view, Choice*> candidates;
    for (const CheckpointRow& one : checkpoints_) {
      if (is_candidate(one)) candidates.emplace(one.location, &choices_[place_of(one)]);
    }
    if (candidates.empty()) return;
    const auto hold = [&](std::string_view link, std::string_view needed) {
      for (; !is_top(needed); needed = parent_of(needed)) {
        const auto found = candidates.find(needed);
        if (found != candidates.end() && !is_within(link, needed)) *found->second = {.hold = Hold::linked_to};
      }
    };
    for (db::Statement select = index_.prepare("SELECT symlink, target FROM symlinks"); select.step();) {
      hold(*symlinks_.insert(select.path(0)).first, select.path(1));
    }
    for (const std::string& link : symlinks_) {
      for (const std::string& needed : needs_of_symlink(link)) hold(link, needed);
    }
  }

  std::int64_t freed_by(const CheckpointLook& look) {
    std::int64_t freed = look.unshared_bytes;
    for (const SharedFile& file : look.shared_files) {
      if (++names_listed_[file.device_and_inode] == file.names) freed = saturating_plus(freed, file.bytes);
    }
    return freed;
  }

  void count_optimizer_state(const CheckpointRow& one) {
    if (!one.is_in_scope || one.is_latest || one.status != Status::complete) return;
    const std::int64_t bytes = TensorBytes(index_).by_role(one.id)["optimizer"];
    plan_.optimizer_checkpoints += bytes > 0 ? 1 : 0;
    plan_.optimizer_bytes = saturating_plus(plan_.optimizer_bytes, bytes);
  }

  db::Connection& index_;
  const ReclaimRequest& request_;
  const std::vector<CheckpointRow> checkpoints_;
  std::vector<Choice> choices_;        // One for each standing.
  std::vector<CheckpointLook> looks_;  // Likewise, and filled in for candidates.
  Storages storages_;
  std::set<std::string> directories_above_;
  std::set<std::string> symlinks_;
  std::map<std::pair<std::uint64_t, std::uint64_t>, std::int64_t> names_listed_;
  ReclaimPlan plan_;
};

}  // namespace

ReclaimPlan plan_reclaim(db::Connection& index, const Scope& scope, const ReclaimRequest& request) {
  return ReclaimPlanner(index, scope, request).plan();
}

std::vector<std::string> metric_names_in(db::Connection& index, const Scope& scope) {
  db::Statement select =
      index.prepare("SELECT DISTINCT name FROM metrics WHERE " + scope.condition("checkpoint") + " ORDER BY name");
  std::vector<std::string> names;
  for (select.with(scope.parameter()); select.step();) names.emplace_back(select.text(0));
  return names;
}

}  // namespace ckptdb::analysis
