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

  // join_logs() sets these two.
  bool is_linked = false;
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
  };
  std::map<std::int64_t, Times> times{};
  std::map<std::string, bool> names{};  // The telling names of the logs, and whether one of that name is linked.
  const LogFacts* newest = nullptr;
  std::int64_t last_saved_ms = 0;
};

// `load` fills in a log's configs and curves. Only a few logs have curves in memory at a time.
Joined join_logs(const ExperimentFacts& experiment, std::vector<ClaimedLog>& logs,
                 const std::function<void(LogFacts&)>& load);

}  // namespace ckptdb::model
