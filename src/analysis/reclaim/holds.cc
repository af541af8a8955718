#include "analysis/reclaim/holds.h"

#include <fmt/format.h>

#include <array>
#include <vector>

#include "util/result.h"
#include "util/text.h"

namespace ckptdb::analysis {
namespace {

constexpr std::string_view kByHand = "If you are sure, delete by hand.";

constexpr std::array kHolds = std::to_array<HoldInfo>({
    {Hold::recent, "written too recently", "Lower --older-than. An unfinished save always gets 24 hours."},
    {Hold::not_rescanned, "indexed by an earlier release", "Run `ckptdb index`."},
    {Hold::no_step, "with no step", "Nothing can supersede these. If you are sure, delete by hand."},
    {Hold::uncertain_step, "with a number that may not be a step",
     "If these are steps of one training run, say so with `ckptdb index ROOT --steps GLOB`."},
    {Hold::other_format, "not written by Orbax or Flax", "Add --all-formats."},
    {Hold::lacks_metric, "without the --keep-best metric",
     "A logged metric counts only where the log is shown to count the same steps as the checkpoints. Choose a metric "
     "that these have, or drop --keep-best."},
    {Hold::damaged_or_no_data, "damaged or without data",
     "See `ckptdb check`. If what is left is of no use, delete by hand."},
    {Hold::unreadable, "not fully readable", "Mend what `ckptdb check` reports, and run `ckptdb index`."},
    {Hold::unread_logs, "of an experiment whose logs could not be read",
     "Those may show a divergence. Mend what `ckptdb check` reports, and run `ckptdb index`."},
    {Hold::read_only, "read-only", "Run `chmod -R u+w` on these, and then `ckptdb index`."},
    {Hold::bad_sample, "whose sampled values are NaN, infinite or corrupt",
     "Run `ckptdb scrub`, and then see `ckptdb check`. If these are of no use, delete by hand."},
    {Hold::survivor_not_sampled, "that rely on a checkpoint whose values could not be sampled",
     "Mend the cause, or run `ckptdb scrub` on that checkpoint. If you have seen it load, delete by hand."},
    {Hold::not_superseded, "with no good checkpoint at a higher step",
     "See `ckptdb check`. If these are of no use, delete by hand."},
    {Hold::other_architecture, "not known to have the architecture of the later steps", kByHand},
    {Hold::later_not_finite, "before a loss turned NaN or infinite",
     "The later steps may have diverged. If they are sound, delete by hand."},
    {Hold::only_copy_of_item, "with tensors that the later steps lack", "Move those out, or delete by hand."},
    {Hold::only_copy_of_file, "with a file that the later steps lack",
     "Move the file out and run `ckptdb index`, or add --overrule extra-files.", "extra-files"},
    {Hold::written_later, "written after the higher steps, as by a restart",
     "If only a copy changed their times, add --overrule write-order.", "write-order"},
    {Hold::restorable, "unfinished, but with a finished item",
     "These go only as steps do: under a --keep rule, once a good checkpoint supersedes them."},
    {Hold::last_shared_step, "at the last step that another series of the run also has",
     "Both may be needed to resume. If not, delete by hand."},
    {Hold::resumed_from, "among the last that `latest` would resume from",
     "See `ckptdb explain`. If the higher steps are the ones to keep, delete by hand."},
    {Hold::best_score, "with the best of the scores that the trainer chose by",
     "If you do not need the best, add --overrule best.", "best"},
    {Hold::pointed_at, "named as the best, as a base, by a tracker or by a save that stays",
     "If nothing will load these again, add --overrule pointers.", "pointers"},
    {Hold::named_by_config, "named in a config", "If no job will load these again, add --overrule config.", "config"},
    {Hold::linked_to, "needed by a symlink", "Remove the symlink, and run `ckptdb index`."},
    {Hold::behind_link, "reached through a symlink", "Index the directory where these really are."},
    {Hold::several_files, "made of several files, which one path does not name", kByHand},
    {Hold::contains_checkpoint, "with another checkpoint inside", "Move that one out, and run `ckptdb index`."},
    {Hold::inside_checkpoint, "inside another checkpoint or an array store",
     "These may be parts of it. If not, delete by hand."},
    {Hold::in_archive, "inside a tar or zip",
     "ckptdb never lists an archive or its members. Delete the archive by hand."},
    {Hold::contains_root, "with a root at or inside it", "Index the run's directory instead."},
    {Hold::contains_mount_point, "with a mount point at or inside it", "Unmount it, and run `ckptdb index`."},
    {Hold::contains_excluded, "with excluded files", "Move those out, or index without that --exclude."},
    {Hold::optimizer_not_separate, "with other things in the optimizer's file or item",
     "No file is ever rewritten. Save the optimizer as a file or an item of its own."},
    {Hold::optimizer_is_needed, "that would not be whole without the optimizer's files",
     "Those may hold the weights, as under ZeRO stage 3. Export the weights first."},
    {Hold::optimizer_is_evidence, "whose optimizer's files are the only record of a step or a score",
     "If the numbers in the names are steps, say so with `ckptdb index ROOT --steps GLOB`."},
    {Hold::contains_index, "with the index inside", "Move the index."},
});

constexpr bool holds_are_in_order() {
  for (std::size_t i = 0; i < kHolds.size(); ++i) {
    if (static_cast<std::size_t>(kHolds[i].hold) != i) return false;
  }
  return kHolds.back().hold == Hold::contains_index;
}
static_assert(holds_are_in_order());

}  // namespace

const HoldInfo& info_of(Hold hold) { return kHolds.at(static_cast<std::size_t>(hold)); }

Hold hold_named(const std::string& name) {
  std::vector<std::string> names;
  for (const HoldInfo& info : kHolds) {
    if (info.name.empty()) continue;
    if (info.name == name) return info.hold;
    names.emplace_back(info.name);
  }
  throw Fatal(
      fmt::format("--overrule '{}': expected one of {}.{}", name, joined(names, ", "), did_you_mean(name, names)));
}

}  // namespace ckptdb::analysis
