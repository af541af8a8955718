#pragma once

#include <deque>
#include <vector>

#include "analysis/reclaim/candidates.h"
#include "analysis/reclaim/confirmation.h"

// `--keep-optimizer N` asks which of the resumable checkpoints that stay `--keep-last N` would list. So optimizer state
// goes with the same proof, and under the same holds, as a whole checkpoint does.
namespace ckptdb::analysis {

class OptimizerChoice {
 public:
  // `whole` has its final decisions. `is_wanted` says for each of its rows whether the request covers it.
  OptimizerChoice(db::Connection& index, const Selection& whole, const std::vector<bool>& is_wanted,
                  const ReclaimRequest& request);

  Selection& selection() { return selection_; }

  // Holds back an optimizer's own checkpoint if the weights of its step are held back, as by a symlink.
  void hold_with_their_weights();

 private:
  void add_run(db::Connection& index, const Selection& whole, std::span<const CheckpointRow> run,
               const std::vector<bool>& is_wanted, const ReclaimRequest& request);

  std::deque<ReclaimRules> rules_;  // One for each run.
  Selection selection_;
};

// Finds the files of `items`, and shows that the checkpoint has the same weights and is complete without them.
tl::expected<std::vector<FilesAt>, Held> separate_optimizer(const Step& step, std::span<const db::SizedItem> items,
                                                            const RootStorage& storage, std::uint64_t device);

}  // namespace ckptdb::analysis
