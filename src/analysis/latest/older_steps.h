#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "analysis/common/root_storage.h"
#include "model/health/verdict.h"

namespace ckptdb::analysis {

// Lets `latest` read only the newest steps of a long run. The older ones are hidden from the scan, and afterwards each
// costs one call to storage, which shows that it was not written later.
class OlderSteps {
 public:
  // Chooses the steps to hide from a run's listing, by their names alone.
  void add_run(const std::string& run, storage::Listing listing, const RootStorage& storage);

  [[nodiscard]] bool empty() const { return runs_->empty(); }

  // A source that lists those runs from memory, and without their older steps.
  [[nodiscard]] std::unique_ptr<storage::Source> hide_in(std::unique_ptr<storage::Source> source) const;

  // Whether reading the hidden steps of a run could not have led to another choice. `facts` and `verdict` cover the
  // steps that were read.
  [[nodiscard]] bool cannot_outrank(const model::CheckpointFacts& chosen, const model::RunFacts& facts,
                                    const model::RunVerdict& verdict, const RootStorage& storage) const;

 private:
  struct Step {
    storage::Entry entry;
    std::int64_t number;
  };

  // Entries whose names differ only in their numbers.
  struct Group {
    std::vector<std::string> shown;
    std::vector<Step> hidden;
  };

  struct Run {
    storage::Listing shown;
    std::vector<Group> groups;
    std::vector<std::string> hidden_names;  // Sorted.
  };
  using Runs = std::map<std::string, Run, std::less<>>;
  class Hiding;

  static bool were_written_by(std::int64_t time, const Group& group, const model::CheckpointFacts& like,
                              const RootStorage& storage);

  std::shared_ptr<Runs> runs_ = std::make_shared<Runs>();  // A scan that hangs may outlive this object.
};

}  // namespace ckptdb::analysis
