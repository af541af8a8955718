#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <vector>

#include "model/experiments/linking.h"

// Joins the logs that claim one experiment into its curves. Training and validation stay apart, a restart goes on from
// the attempt before it, and of two fits that each start from scratch at most one is kept.
namespace ckptdb::model {

struct ClaimedLog {
  LogFacts log;
  Claim claim;

  // join_logs() sets the rest.
  bool is_linked = false;
  bool has_trained = false;  // False for a job that only evaluated.
  std::string why_not{};
};

struct Joined {
  Curves curves;
  std::map<std::string, std::int64_t, std::less<>> diverged_steps{};  // Only of the curves that can condemn a step.
  std::vector<Config> configs{};                                      // Those of the newest attempt's logs.
  // Another fit may have written some of the saves, so each save must show that the curves are its own.
  bool is_contested = false;
  // When each linked log's job started, if it trained, and when the log was last written.
  struct Times {
    std::int64_t started_ms;
    std::int64_t modified_ms;
    bool is_inside;  // It lies in the experiment's directory.
  };
  std::map<std::int64_t, Times> times{};
  // Where the saves of several jobs share a folder, the curves of each job that has a log named for its saves.
  std::map<std::string, Curves> by_series{};
  const LogFacts* newest = nullptr;
};

// `load` fills in a log's configs and curves. Only a few logs have curves in memory at a time.
Joined join_logs(const ExperimentFacts& experiment, std::vector<ClaimedLog>& logs,
                 const std::function<void(LogFacts&)>& load);

}  // namespace ckptdb::model
