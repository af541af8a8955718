#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>

#include "analysis/latest/older_steps.h"
#include "checkpoint/unread_saves.h"
#include "db/update/roots.h"
#include "model/health/run_facts.h"

// Looks for saves besides the checkpoints that `latest` chooses from. Missing one would make a job resume from an old
// step, or start from scratch.
namespace ckptdb::analysis {

class OtherSaves {
 public:
  // `views` is the scratch index, and `runs` are the directories that `latest` chooses from.
  OtherSaves(db::Connection& views, const db::Root& root, std::string location, std::set<std::string> runs);

  // For runs with no steps. Throws Fatal if there are steps in other directories, or behind symlinks.
  void refuse_steps_elsewhere() const;

  // Throws Fatal if a checkpoint outside the runs may be resumed from.
  void refuse_checkpoints_elsewhere() const;

  // The directories that are named like steps of the chosen series, but hold checkpoints of their own. That happens
  // where the files of a step have numbers that pass for steps.
  [[nodiscard]] std::map<std::int64_t, std::string> steps_taken_for_runs(const model::CheckpointFacts& chosen) const;

  // These two return a sentence on a save that ckptdb cannot read, or on storage that it could not search.
  [[nodiscard]] std::optional<std::string> unread_save_after(const model::CheckpointFacts& chosen,
                                                             const OlderSteps& hidden) const;
  [[nodiscard]] std::optional<std::string> any_unread_save() const;

  // The same for an archive that is cut short or was not read, unless its name says that it holds a data set.
  [[nodiscard]] std::optional<std::string> any_unread_archive() const;

 private:
  [[noreturn]] void refuse_in_favour_of(const std::string& run, const std::string& experiment) const;

  db::Connection& views_;
  const db::Root& root_;
  std::string location_;
  std::set<std::string> runs_;
  checkpoint::KnownCheckpoints known_;
  std::set<std::int64_t> known_steps_;
  std::map<std::string, Amount> highest_step_by_archive_;  // For the archives under the location.
};

// Throws Fatal if `location` is missing only because its bucket or mount is, or because it lies inside a file such as a
// tar archive. `users_index` may be null.
void refuse_absent_storage(const std::string& location, const db::Root& root, db::Connection* users_index);

}  // namespace ckptdb::analysis
