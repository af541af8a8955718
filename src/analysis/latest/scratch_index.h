#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "analysis/latest/older_steps.h"
#include "analysis/values/sampler.h"
#include "db/update/roots.h"
#include "model/health/run_facts.h"
#include "util/temporary_directory.h"

namespace ckptdb::analysis {

// A temporary index of one path and its experiment, for commands that work without the user's index.
class ScratchIndex {
 public:
  // The root is the experiment of `location`, or the indexed root around it. Nothing is scanned yet. `users_index`,
  // which may be null, gives the options and what `scrub` has found. Throws Fatal.
  ScratchIndex(db::Connection* users_index, const std::string& location, const model::OptionChanges& choices);

  [[nodiscard]] const db::Root& root() const { return root_; }

  // Returns a sentence if not everything could be read. The logs directly in `project`, if it is given, are read too.
  std::optional<std::string> scan(const std::vector<std::string>& locations, const std::string& project = {},
                                  const OlderSteps& hidden = {});

  // Call scan() before the methods below.
  [[nodiscard]] db::Connection& views() const { return *views_; }
  SampleVerdict sample(const model::CheckpointFacts& checkpoint);

  // Any bad values that the user's index knows of in these very files.
  [[nodiscard]] std::optional<std::string> known_fault_in_values(const model::CheckpointFacts& checkpoint) const;

 private:
  [[nodiscard]] std::string file() const { return directory_.path() + "/index.sqlite"; }

  db::Connection* users_index_;
  TemporaryDirectory directory_;
  db::Root root_;
  std::unique_ptr<db::Connection> views_;
  std::optional<Sampler> sampler_;
};

}  // namespace ckptdb::analysis
