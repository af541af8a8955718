#pragma once

#include <array>
#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "analysis/common/checkpoint_row.h"
#include "analysis/common/scope.h"
#include "analysis/reclaim/policy.h"
#include "db/queries/checkpoints.h"

namespace ckptdb::analysis {

struct ReclaimRequest {
  Policy policy;
  std::int64_t now;
  std::string index_file;
  std::optional<std::string> owner{};  // Only this owner's checkpoints are listed.
  // If it is set, only the checkpoints and the optimizer items that it accepts are considered.
  std::function<bool(const std::string& path)> accepts{};
  bool reads_in_full = false;  // What a row relies on is read in full, and not only sampled.
  std::function<void(std::size_t confirmed, std::size_t total)> on_progress{};
};

enum class Reason : std::uint8_t { abandoned, superseded, optimizer };

constexpr std::array<std::string_view, 3> kReasonNames = {"abandoned", "superseded", "optimizer"};
inline std::string to_string(Reason reason) { return std::string(kReasonNames[static_cast<std::size_t>(reason)]); }

// A checkpoint that can go, or a file or directory of its optimizer state.
struct Reclaimable {
  std::string path;
  Reason reason;
  const CheckpointRow* checkpoint;
  const CheckpointRow* survivor;  // Null for an abandoned save with nothing to restore.
  const PolicyRule* rule;
  std::int64_t written_at;
  std::int64_t file_bytes;
  std::int64_t freed_bytes;  // A file that several rows share counts towards the last one.
  std::string stamp{};       // Of its files on storage. An estimate has none.
};

// A run whose files differ from what the index says. None of its checkpoints is listed.
struct MismatchedRun {
  std::string run;
  std::string why;
};

struct HeldCheckpoint {
  std::string location;
  std::string detail;
  bool is_optimizer = false;  // A rule keeps the checkpoint, and only its optimizer state is held back.
};

// It points into its planner and its request.
struct ReclaimPlan {
  std::vector<Reclaimable> reclaimable;
  std::map<Hold, std::vector<HeldCheckpoint>> held;
  std::vector<MismatchedRun> mismatched_runs;
  Amount oldest_scan_at;  // When the least recently scanned root of a listed checkpoint was scanned.

  struct Choice {
    const PolicyRule* rule;     // Null if none matches.
    std::string_view kept_for;  // A clause, if the rule keeps the checkpoint.
  };
  std::map<std::string_view, Choice> choices;      // For each checkpoint in the scope.
  std::map<std::string_view, std::string> stamps;  // Of the good checkpoints in the runs that have rows.

  // The optimizer state that stays in complete checkpoints that are not the latest.
  std::int64_t optimizer_checkpoints = 0;
  std::int64_t optimizer_bytes = 0;

  // Why a checkpoint in the scope has no row, or none for its optimizer state. It is one or two sentences.
  [[nodiscard]] std::string why_not_listed(std::string_view checkpoint, bool is_about_optimizer = false) const;
};

// Decides what can be reclaimed, for `reclaim`, the report and `ckptdb-prune`. It changes neither index nor storage.
class ReclaimPlanner {
 public:
  ReclaimPlanner(db::Connection& index, const Scope& scope);

  // Returns what plan() would list if storage were still as indexed, and every sample sound. It does not touch storage,
  // so the result is not safe to delete by.
  [[nodiscard]] std::vector<Reclaimable> estimate(const ReclaimRequest& request) const;

  // Chooses candidates from the index, samples their survivors' values, and confirms their runs on storage.
  [[nodiscard]] ReclaimPlan plan(const ReclaimRequest& request) const;

 private:
  db::Connection& index_;
  std::vector<CheckpointRow> checkpoints_;
  std::vector<db::Pointer> pointers_;
  std::set<db::StepFacts> distinct_facts_;   // Most steps of a run have the same facts.
  std::vector<const db::StepFacts*> facts_;  // One for each checkpoint.
};

// The distinct values that a column of a view has for the checkpoints in the scope.
std::vector<std::string> names_in(db::Connection& index, const Scope& scope, std::string_view column,
                                  std::string_view view);

}  // namespace ckptdb::analysis
