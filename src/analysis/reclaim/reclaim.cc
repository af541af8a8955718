#include "analysis/reclaim/reclaim.h"

#include <fmt/core.h>

#include <algorithm>
#include <atomic>
#include <set>
#include <utility>

#include "analysis/common/tensor_bytes.h"
#include "analysis/reclaim/candidates.h"
#include "analysis/reclaim/index_holds.h"
#include "analysis/reclaim/storage_state.h"
#include "analysis/reclaim/symlink_holds.h"
#include "util/location.h"

namespace ckptdb::analysis {
namespace {

using model::Status;

// Turns the decisions that were made from the index into a plan, by comparing them with storage.
class PlanBuilder {
 public:
  PlanBuilder(db::Connection& index, std::span<const CheckpointRow> checkpoints, std::vector<Decision> decisions,
              const ReclaimRequest& request)
      : index_(index),
        request_(request),
        checkpoints_(checkpoints),
        decisions_(std::move(decisions)),
        states_(checkpoints.size()),
        storages_(index) {}

  ReclaimPlan build() && {
    confirm_on_storage();
    // This comes second, since the runs that were listed on storage may have symlinks that are newer than the scan.
    SymlinkHolds holds(checkpoints_, decisions_);
    symlinks_.merge(holds.apply_indexed_targets(index_));
    holds.apply_current_targets(symlinks_);

    const ScanTimes scans(index_);
    for (std::size_t i = 0; i < checkpoints_.size(); ++i) {
      const CheckpointRow& checkpoint = checkpoints_[i];
      if (decisions_[i].hold) plan_.held[*decisions_[i].hold].push_back(checkpoint.location);
      if (decisions_[i].is_candidate) {
        add_reclaimable(checkpoint, states_[i], scans);
      } else {
        count_optimizer_state(checkpoint);
      }
    }
    return std::move(plan_);
  }

 private:
  [[nodiscard]] std::size_t position_of(const CheckpointRow& one) const { return &one - checkpoints_.data(); }
  [[nodiscard]] bool is_candidate(const CheckpointRow& one) const { return decisions_[position_of(one)].is_candidate; }

  void confirm_on_storage() {
    std::vector<std::span<const CheckpointRow>> runs = by_run(checkpoints_);
    std::erase_if(runs, [&](std::span<const CheckpointRow> run) {
      return std::none_of(run.begin(), run.end(), [&](const CheckpointRow& one) { return is_candidate(one); });
    });
    for (const std::span<const CheckpointRow> run : runs) collect_symlinks_above(run.front());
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
  }

  // An alias made since the scan is most likely in the run or in a directory above it.
  void collect_symlinks_above(const CheckpointRow& checkpoint) {
    const RootStorage& storage = storages_.of(checkpoint.location);
    if (is_url(checkpoint.location)) return;
    for (std::string_view below = checkpoint.run(); below.size() > storage.root().size(); below = parent_of(below)) {
      const std::string directory(parent_of(below));
      if (!listed_directories_.insert(directory).second) return;
      const Result<storage::Listing> listing = storage.source().list(directory);
      if (!listing) continue;
      for (std::string& link : symlinks_in(directory, *listing)) symlinks_.insert(std::move(link));
    }
  }

  // Only candidates and the complete checkpoints that the keep rules counted must match. A save in progress may change.
  [[nodiscard]] std::optional<std::string> first_mismatch(std::span<const CheckpointRow> run,
                                                          const RunState& state) const {
    if (state.mismatch) return state.mismatch;
    for (std::size_t i = 0; i < run.size(); ++i) {
      const std::optional<std::string>& mismatch = state.checkpoints[i].mismatch;
      if (mismatch && (is_candidate(run[i]) || run[i].status == Status::complete)) {
        return fmt::format("{} {}", name_of(run[i].location), *mismatch);
      }
    }
    return std::nullopt;
  }

  void apply_run_state(std::span<const CheckpointRow> run, RunState state) {
    symlinks_.insert(state.symlinks.begin(), state.symlinks.end());
    const std::optional<std::string> mismatch = first_mismatch(run, state);
    if (mismatch) plan_.mismatched_runs.push_back({std::string(run.front().run()), *mismatch});
    for (std::size_t i = 0; i < run.size(); ++i) {
      Decision& decision = decisions_[position_of(run[i])];
      if (mismatch) decision = {};
      if (!decision.is_candidate) continue;
      const CheckpointState& current = states_[position_of(run[i])] = std::move(state.checkpoints[i]);
      decision.hold = is_too_recent(run[i], current.modified_at, request_) ? Hold::recent : current.hold;
      decision.is_candidate = !decision.hold;
    }
  }

  void add_reclaimable(const CheckpointRow& checkpoint, const CheckpointState& state, const ScanTimes& scans) {
    plan_.reclaimable.push_back({checkpoint.location, *checkpoint.step, checkpoint.status == Status::incomplete,
                                 std::max(checkpoint.written_at, state.modified_at), checkpoint.file_bytes,
                                 freed_by(state)});
    if (const Amount seen = scans.last_scan(storages_.of(checkpoint.location).root())) {
      plan_.oldest_scan_at = std::min(plan_.oldest_scan_at.value_or(*seen), *seen);
    }
  }

  // A hard-linked file is freed only when all its names have been listed.
  std::int64_t freed_by(const CheckpointState& state) {
    std::int64_t freed = state.unshared_bytes;
    for (const HardLinkedFile& file : state.hard_linked_files) {
      if (++names_listed_[file.device_and_inode] == file.names) freed = saturating_plus(freed, file.bytes);
    }
    return freed;
  }

  void count_optimizer_state(const CheckpointRow& checkpoint) {
    if (!checkpoint.is_in_scope || checkpoint.is_latest || checkpoint.status != Status::complete) return;
    const std::int64_t bytes = TensorBytes(index_).by_role(checkpoint.id)["optimizer"];
    plan_.optimizer_checkpoints += bytes > 0 ? 1 : 0;
    plan_.optimizer_bytes = saturating_plus(plan_.optimizer_bytes, bytes);
  }

  db::Connection& index_;
  const ReclaimRequest& request_;
  std::span<const CheckpointRow> checkpoints_;
  std::vector<Decision> decisions_;      // One for each checkpoint.
  std::vector<CheckpointState> states_;  // One for each checkpoint, but filled in only for candidates.
  Storages storages_;
  std::set<std::string> listed_directories_;
  std::set<std::string> symlinks_;
  std::map<std::pair<std::uint64_t, std::uint64_t>, std::int64_t> names_listed_;  // By device and inode.
  ReclaimPlan plan_;
};

}  // namespace

ReclaimPlanner::ReclaimPlanner(db::Connection& index, const Scope& scope)
    : index_(index), checkpoints_(load_checkpoint_rows(index, scope)) {}

std::vector<const CheckpointRow*> ReclaimPlanner::estimate(const ReclaimRequest& request) const {
  std::vector<Decision> decisions = choose_candidates(index_, checkpoints_, request);
  SymlinkHolds(checkpoints_, decisions).apply_indexed_targets(index_);
  std::vector<const CheckpointRow*> candidates;
  for (std::size_t i = 0; i < checkpoints_.size(); ++i) {
    if (decisions[i].is_candidate) candidates.push_back(&checkpoints_[i]);
  }
  return candidates;
}

ReclaimPlan ReclaimPlanner::plan(const ReclaimRequest& request) const {
  return PlanBuilder(index_, checkpoints_, choose_candidates(index_, checkpoints_, request), request).build();
}

std::vector<std::string> metric_names_in(db::Connection& index, const Scope& scope) {
  db::Statement select =
      index.prepare("SELECT DISTINCT name FROM metrics WHERE " + scope.condition("checkpoint") + " ORDER BY name");
  std::vector<std::string> names;
  for (select.with(scope.parameter()); select.step();) names.emplace_back(select.text(0));
  return names;
}

}  // namespace ckptdb::analysis
