#pragma once

#include <map>
#include <set>
#include <string>
#include <string_view>

#include "analysis/reclaim/candidates.h"

namespace ckptdb::analysis {

// Holds back each candidate whose deletion would break a symlink outside it. It changes the decisions in place.
class SymlinkHolds {
 public:
  explicit SymlinkHolds(Selection& selection);

  // Uses the targets that the last scan recorded, and does not touch storage. Returns the symlinks that it considered.
  std::set<std::string> apply_indexed_targets(db::Connection& index);

  // Follows these local symlinks as they are now.
  void apply_current_targets(const std::set<std::string>& symlinks);

 private:
  void hold_candidates_containing(std::string_view needed, std::string_view symlink);

  std::map<std::string_view, Decision*> candidates_;  // By location.
};

}  // namespace ckptdb::analysis
