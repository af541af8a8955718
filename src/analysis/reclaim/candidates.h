#pragma once

#include <map>
#include <optional>
#include <span>
#include <vector>

#include "analysis/common/checkpoint_row.h"
#include "analysis/reclaim/reclaim.h"
#include "analysis/reclaim/supersession.h"

namespace ckptdb::analysis {

// A candidate may be listed for deletion. A checkpoint that is neither a candidate nor held is kept by a rule, or is
// out of scope.
struct Decision {
  bool is_candidate = false;
  bool is_relied_on = false;  // The checkpoint stays, and deleting a candidate is safe only if its values are good.
  std::optional<Held> held;
  std::string_view kept_for{};              // A clause that names the keep rule.
  const CheckpointRow* survivor = nullptr;  // Of a candidate.
};

// The checkpoints to decide on, in the order of load_checkpoint_rows(). Each vector has one entry for each.
struct Selection {
  std::vector<CheckpointRow> rows;  // Copies, whose scope the request has narrowed.
  std::vector<const CheckpointRow*> originals;
  std::vector<const db::StepFacts*> facts;
  std::vector<const ReclaimRules*> rules;
  std::vector<Decision> decisions;

  void add(const CheckpointRow& original, const db::StepFacts* its_facts, const ReclaimRules* its_rules,
           bool is_in_scope);

  [[nodiscard]] std::size_t position_of(const CheckpointRow& row) const { return &row - rows.data(); }
  [[nodiscard]] Step step_of(const CheckpointRow& row) const {
    return {&row, facts[position_of(row)], rules[position_of(row)]};
  }
  Decision& decision_for(const CheckpointRow& row) { return decisions[position_of(row)]; }
};

// Decides anew on `runs`, which are whole runs among the selection's rows. It applies the keep rules and index_holds.h,
// and then requires a survivor for each candidate. It is safe to hold back more candidates afterwards, since that
// removes no survivor.
void choose_candidates(db::Connection& index, Selection& selection, std::span<const CheckpointRow> runs,
                       const ReclaimRequest& request);

}  // namespace ckptdb::analysis
