#pragma once

#include <string>
#include <vector>

#include "analysis/reclaim/reclaim.h"

// The JSON that `reclaim --plan` writes and `ckptdb-prune apply` reads.
namespace ckptdb::analysis {

struct PlannedRow {
  std::string path;
  std::string checkpoint;
  std::string reason;
  std::string stamp;
  std::string survivor;  // Empty if there is none.
  std::string survivor_stamp;
  std::string seal{};

  // The seal hashes the row and the words of its rule, so that an edit of either shows. It is no signature.
  [[nodiscard]] std::string seal_under(const PolicyRule& rule) const;
};

struct PlanFile {
  std::string policy_file;  // Empty unless the rules came from a regular file.
  std::string policy_text;
  std::vector<PlannedRow> rows;
};

// Each row has a line of its own, so that people can search the plan and strike rows out.
std::string plan_text(const ReclaimPlan& plan, const ReclaimRequest& request);

// Throws Fatal. `file` is only for messages.
PlanFile parse_plan(const std::string& file, const std::string& text);

}  // namespace ckptdb::analysis
