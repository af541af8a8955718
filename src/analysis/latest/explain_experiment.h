#pragma once

#include <string>
#include <vector>

#include "analysis/latest/explain.h"

namespace ckptdb::analysis {

struct ExplainedRun {
  std::string run;
  std::string checkpoint;  // Empty if the run itself is explained.
  model::OptionChanges choices;
};

// The rows of `explain` about a run's experiment: its configs, its logs and its state. `views` has the run and what
// lies in its experiment. Logs that lie elsewhere come from the user's index, or else from a scan of the project around
// the run.
std::vector<Explanation> explain_experiment_of(const ExplainedRun& subject, db::Connection& views,
                                               db::Connection* users_index);

}  // namespace ckptdb::analysis
