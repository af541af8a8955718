#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "db/connection/sqlite.h"
#include "db/values/stored_values.h"
#include "model/problem.h"
#include "model/recorded.h"

// Reads what the index has on checkpoints.
namespace ckptdb::db {

// The columns of a checkpoint that are needed to compare it with the others in its run.
struct CheckpointSummary {
  std::int64_t id;
  std::string location;
  std::string series;
  Amount step;
  model::Status status;
  bool is_latest;
  std::int64_t written_at;  // Its `saved_at`, or its `first_seen_at` if no file gives a time.
  std::int64_t file_bytes;
  Amount fingerprint;  // Null if the last scan could not read all of it.
  Amount epoch_in_name{};
  Amount global_step{};
  Amount resume_place{};  // From 1, if its series resumes in another order than that of its steps.
  std::optional<std::string> owner{};
  std::string experiment{};
  Amount updates{};
  std::optional<double> epoch{};

  // As in model::CheckpointFacts.
  [[nodiscard]] std::pair<Amount, Amount> position() const { return {epoch_in_name, step}; }
};

// Loads every checkpoint of each run that has a checkpoint at or under `location`, or of all runs if there is no
// location. They are sorted by run, series and position.
std::vector<CheckpointSummary> load_checkpoint_summaries(Connection& index, const std::optional<std::string>& location);

struct RoleFacts {
  std::int64_t tensor_count = 0;
  Amount logical_bytes;

  auto operator<=>(const RoleFacts&) const = default;
};

struct ItemFacts {
  std::string name;  // Its path in the checkpoint. Empty if the item is the whole checkpoint.
  std::optional<std::string> format;
  std::optional<std::string> structure;
  std::map<std::string, RoleFacts> roles;  // Only the roles that have tensors.

  auto operator<=>(const ItemFacts&) const = default;
};

// The facts by which `reclaim` decides whether one checkpoint supersedes another.
struct StepFacts {
  bool is_good = false;
  bool step_is_certain = false;
  bool shows_own_step = false;  // Its step is certain without its siblings, or it records a step or an epoch.
  bool is_read_only = false;
  bool is_in_archive = false;
  bool has_whole_item = false;      // An item may be restorable, even if the save never finished.
  bool has_checked_values = false;  // `scrub` has decoded its weights.
  bool is_scrubbed = false;         // It did so from these very files, and not from their original.
  bool has_error = false;
  bool has_unread_logs = false;  // A log of its experiment could not be read, and might show a divergence.
  bool lacks_tree_metadata = false;
  std::optional<std::string> framework;
  std::optional<std::string> architecture;
  std::optional<std::vector<std::string>> extra_files;  // Null if an earlier release wrote the row.
  bool has_optimizer = false;
  std::set<std::string> non_finite_losses;
  std::vector<ItemFacts> items;

  auto operator<=>(const StepFacts&) const = default;
};

StepFacts step_facts_of(Connection& index, std::int64_t checkpoint_id);

struct SizedItem {
  std::string location;
  std::int64_t file_bytes;
};

// The items that hold optimizer state, and nothing else that is needed except to resume.
std::vector<SizedItem> optimizer_items_of(Connection& index, std::int64_t checkpoint_id);

// A row of the `pointers` view whose target exists.
struct Pointer {
  std::string source;
  model::MentionKind kind;
  Amount source_id;  // The checkpoint that the source lies in.
  std::int64_t target_id;
  bool is_in_own_experiment;
};

std::vector<Pointer> load_pointers(Connection& index);

// The scores in the checkpoint's own files. A logged metric is not among them.
std::map<std::string, double> own_metrics_of(Connection& index, std::int64_t checkpoint_id);

// A metric may be NaN or infinite.
std::map<std::string, double> metrics_of(Connection& index, std::int64_t checkpoint_id);
std::optional<double> metric_of(Connection& index, std::int64_t checkpoint_id, std::string_view name);

}  // namespace ckptdb::db
