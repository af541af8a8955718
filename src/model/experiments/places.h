#pragma once

#include <functional>
#include <map>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "model/options.h"

// Decides which directory is the experiment of each run, from what the directories around it hold.
namespace ckptdb::model {

struct Home {
  std::string experiment;
  std::string_view why;  // A sentence.
};

class Places {
 public:
  struct Holds {
    bool configs = false;
    bool logs = false;        // Logs whose names do not tell one run from another.
    bool other_logs = false;  // Any other logs, apart from the Trainer's own state.
    bool trainer_state = false;
    bool marks_a_job = false;  // Hydra or a tracker made it for one job.
  };

  std::map<std::string, Holds, std::less<>> folders;
  std::set<std::string, std::less<>> runs;

  [[nodiscard]] Home home_of(std::string_view run, std::string_view root, const RootOptions& options) const;

  // Whether logs lie in the directory, or in one below it whose name says only that it holds logs.
  [[nodiscard]] bool has_logs(std::string_view directory) const;

  // Whether a log other than the Trainer's state lies anywhere under the directory.
  [[nodiscard]] bool has_any_log_within(std::string_view directory) const;

  [[nodiscard]] Holds at(std::string_view directory) const;

  // Call it once the folders are filled in.
  void finish();

 private:
  [[nodiscard]] bool is_only_run_in(std::string_view run, std::string_view directory) const;

  std::set<std::string, std::less<>> with_logs_;
};

// Whether `--experiments` vouches for the directory.
bool is_vouched_experiment(std::string_view directory, std::string_view root, const RootOptions& options);

}  // namespace ckptdb::model
