#include "model/problem_codes.h"

#include <algorithm>
#include <array>
#include <vector>

#include "util/text.h"

namespace ckptdb::model {
namespace {

constexpr auto code_table() {
  using enum CodeGroup;
  using enum Severity;
  using enum Status;
  constexpr std::string_view kCopyAgain = "Copy it again from the original, or use another step.";
  constexpr std::string_view kTriesAgain = "The next scan tries again.";
  constexpr std::string_view kResume = "Resume from `last_good`.";
  constexpr std::string_view kRestore = "If that was a mistake, restore it while your backups still have it.";
  constexpr bool kStorageFault = true;
  return std::to_array<CodeInfo>({
      {Code::missing_data, "missing_data", bad_data, error, damaged, "Missing data",
       "A file, array or chunk that a restore needs is not there.", kCopyAgain},
      {Code::truncated_file, "truncated_file", bad_data, error, damaged, "Files that are cut short",
       "A file ends before the bytes that the checkpoint refers to, usually after an interrupted copy.", kCopyAgain},
      {Code::corrupt_file, "corrupt_file", bad_data, error, damaged, "Corrupt files",
       "A header, index or metadata file does not parse, or fails its checksum.", kCopyAgain},
      {Code::lfs_pointer, "lfs_pointer", bad_data, error, damaged, "Git LFS pointers in place of files",
       "The file is a Git LFS pointer.", "Run `git lfs pull` to fetch the real file."},
      {Code::pasted_metadata, "pasted_metadata", bad_data, error, damaged, "Pasted metadata",
       "There is other text around the JSON of the tree metadata. It is only a warning where there is no array store.",
       "Remove the text."},
      {Code::empty_weights, "empty_weights", bad_data, error, damaged, "Empty weights",
       "A model's file holds no tensors, or weights of the shape `[0]`. ZeRO-3 and FSDP leave those if the weights are "
       "not gathered before the save. It is only a warning where the ranks' own files lie beside it.",
       "Use another step, and mend the code that saves."},
      {Code::permission_denied, "permission_denied", not_read, error, unreadable, "Permission denied",
       "The user or credentials may not list or read it.", "Grant read access, or leave it out with --exclude.",
       kStorageFault},
      {Code::io_error, "io_error", not_read, error, unreadable, "I/O errors", "The file system or object store failed.",
       kTriesAgain, kStorageFault},
      {Code::changed_during_scan, "changed_during_scan", not_read, error, unreadable, "Changed while being read",
       "It was replaced, cut short or deleted between listing and reading.", kTriesAgain, kStorageFault},
      {Code::archived, "archived", not_read, error, unreadable, "In cold storage", "The object is in cold storage.",
       "Restore it to a readable storage class to have it indexed."},
      {Code::skipped_file, "skipped_file", not_read, error, unreadable, "Needed files that were skipped",
       "The checkpoint needs a file that is excluded, on another file system, or behind a symlink that was not "
       "followed.",
       "Change `--exclude` or `--one-file-system`, or add `--follow-symlinks`."},
      {Code::limit_exceeded, "limit_exceeded", not_read, error, unreadable, "Limit exceeded",
       "It is past one of ckptdb's [limits](limits.md), which the message names. The checkpoint itself may be sound.",
       "The manual's page on limits lists them all."},
      {Code::unsupported, "unsupported", not_read, error, unreadable, "Unsupported",
       "It uses a version or feature of its format that ckptdb does not read.",
       "A later release of ckptdb may read it."},
      {Code::root_missing, "root_missing", not_read, error, complete, "Root missing",
       "A root, mount point or prefix is missing, or held checkpoints and is now empty. Its rows are kept.",
       "Mount it. If it is really gone, run `index --allow-empty` or `forget`."},
      {Code::unfinished_save, "unfinished_save", unfinished, warning, incomplete, "Unfinished saves",
       "It or one of its items has a temporary name, or it was never committed.",
       "Wait. If no job is writing it, `reclaim` lists it once it is abandoned."},
      {Code::still_changing, "still_changing", unfinished, warning, incomplete, "Still changing",
       "It looks bad, but its files are open for writing or changed during the scan.", kTriesAgain},
      {Code::metadata_only, "metadata_only", notice, info, metadata_only, "Metadata only",
       "The JSON files are there, with no trace of an array store.",
       "For true shapes and sizes, index the whole checkpoint."},
      {Code::no_items, "no_items", notice, info, metadata_only, "No items",
       "It is marked as a checkpoint and holds no saved tree.",
       "See whether its items were deleted or left out of a copy."},
      {Code::item_removed, "item_removed", notice, warning, complete, "Items that were removed",
       "An item that the checkpoint's metadata lists is gone, and the weights are not.",
       "Nothing is needed if it was deleted on purpose."},
      {Code::no_tree_metadata, "no_tree_metadata", notice, warning, complete, "No tree metadata",
       "The tree metadata is absent, so paths are guessed from the arrays' names.",
       "Give the tree when you restore it."},
      {Code::chunks_omitted, "chunks_omitted", notice, warning, complete, "Chunks that restore as zeros",
       "Chunks are absent, and the writer may have left them out for being all zeros.",
       "If it is a copy, compare it with the original."},
      {Code::no_commit_file, "no_commit_file", notice, warning, complete, "No commit file",
       "The file that its framework writes last is absent: `commit_success.txt` on `gs://`, big_vision's `-LAST`, "
       "or the Trainer's `trainer_state.json`. The save may have been interrupted, or copied from elsewhere.",
       "Check it by restoring it. A `commit_success.txt` or `-LAST` can then be created."},
      {Code::format_not_read, "format_not_read", notice, info, complete, "Saves in a format that is not read",
       "It was committed, and holds only JSON or what a custom handler wrote. Its contents are not checked.",
       "Nothing is needed."},
      {Code::in_trash, "in_trash", notice, info, complete, "Steps in the trash",
       "Its manager deleted it by moving it aside, so it is no part of a live run.",
       "Empty the trash to free the space."},
      {Code::runs_code, "runs_code", notice, warning, complete, "Pickles that may run code",
       "A pickle names something that runs commands or code, such as `posix.system` or `builtins.eval`, or not all "
       "that it names could be read. The absence of this warning is [no proof of "
       "safety](pytorch.md#what-would-it-run).",
       "Unless you trust its source, load it only with `torch.load(weights_only=True)`."},
      {Code::archive_not_read, "archive_not_read", notice, warning, complete, "Archives that were not read",
       "A tar or zip is larger than `--unpack`, is in cold storage, or is past a [limit](indexing.md#archives).",
       "Raise `--unpack`, or leave it out with `--exclude`."},
      {Code::abandoned_save, "abandoned_save", check, error, complete, "Abandoned saves",
       "An unfinished save had not been written to for 24 hours when it was last seen.",
       "See `reclaim` for what can be deleted."},
      {Code::save_in_progress, "save_in_progress", check, info, complete, "Saves that may be in progress",
       "An unfinished save was last written less than 24 hours before the scan.", "Wait."},
      {Code::newest_is_bad, "newest_is_bad", check, error, complete, "Runs whose newest checkpoint is bad",
       "The highest step of a run and series is not complete, or lacks weights or files that the earlier ones have. "
       "Saves in progress do not count.",
       kResume},
      {Code::ahead_of_tracker, "ahead_of_tracker", check, warning, complete, "Saves that their run has not committed",
       "A tracker file such as `latest` names an earlier step. The later saves never finished, or the run was rolled "
       "back.",
       "Resume from `last_good`. If the later saves are sound, correct the tracker."},
      {Code::best_is_gone, "best_is_gone", check, warning, complete, "Best checkpoints that are gone",
       "A run names its best checkpoint, which the index once had and which is gone.", kRestore},
      {Code::base_is_gone, "base_is_gone", check, error, complete, "Bases that are gone",
       "An adapter or a delta names its base, which the index once had and which is gone.", kRestore},
      {Code::metric_diverged, "metric_diverged", check, error, complete, "Runs whose metrics turned NaN or infinite",
       "The training loss was finite, and has been NaN or infinite from some step on.", kResume},
      {Code::metric_not_finite, "metric_not_finite", check, warning, complete, "Metrics that are not finite",
       "A metric's last value is NaN or infinite, but it is not the training loss, was never finite, or has come back "
       "from as long a gap before.",
       "See whether the job writes NaN for \"not measured\"."},
      {Code::non_finite_weights, "non_finite_weights", check, error, complete, "Weights that are NaN or infinite",
       "`scrub` found NaN or infinity in the weights, their average or the optimizer's state.", kResume},
      {Code::values_changed, "values_changed", check, error, complete, "Values that changed in unchanged files",
       "`scrub` read other values than before, although the files' names, sizes and times are the same.", kCopyAgain},
      {Code::values_in_doubt, "values_in_doubt", check, warning, complete, "Possible copies of bad values",
       "Its files have the sizes and times of others in which `scrub` found a fault. It is not good until it is read.",
       "Run `ckptdb scrub`."},
      {Code::run_deleted, "run_deleted", check, warning, complete, "Runs that were deleted",
       "Every checkpoint of a run was deleted or moved. It is reported for 7 days.", kRestore},
      {Code::model_deleted, "model_deleted", check, warning, complete, "Models that were deleted",
       "A checkpoint without a step was deleted or moved. It is reported for 7 days.", kRestore},
      {Code::stale_index, "stale_index", check, error, complete, "Stale index",
       "With `--max-age`: a root, or a part of it, has not been read within that time.",
       "Run `index`, and look at the `scans` view."},
      {Code::corrupt_chunk, "corrupt_chunk", check, error, damaged, "Chunks that do not decode",
       "With `--deep`: a chunk does not decode, fails a checksum or has the wrong length.", kCopyAgain},
      {Code::not_decoded, "not_decoded", check, warning, complete, "Not decoded",
       "With `--deep`: an array has a codec that ckptdb cannot decode.", "Check it by restoring it."},
      {Code::cold_skipped, "cold_skipped", check, warning, complete, "Not decoded, because reading is billed",
       "With `--deep`: its data is in a [cold storage class](buckets.md#cold-storage), so it was not read.",
       "Add `--cold` to read it."},
      {Code::gone, "gone", check, info, complete, "Gone since the last scan",
       "With `--deep`: the checkpoint was deleted or renamed since the scan.", "Run `index`."},
      {Code::run_gone, "run_gone", check, error, complete, "Run gone",
       "For `check --deep` and `scrub`: its whole run is missing or empty.", "Mount it, or run `index`."},
      {Code::unknown, "unknown", check, warning, complete, "Other problems",
       "A later release of ckptdb wrote a code that this one does not know.", "Read the message, or upgrade."},
  });
}

constexpr auto kCodes = code_table();

constexpr bool is_in_order() {
  for (std::size_t i = 0; i < kCodes.size(); ++i) {
    if (static_cast<std::size_t>(kCodes[i].code) != i) return false;
  }
  return kCodes.back().code == Code::unknown;
}
static_assert(is_in_order(), "The table needs one row for each Code, in the order of the enum.");

}  // namespace

std::span<const CodeInfo> all_codes() { return kCodes; }

const CodeInfo& info_of(Code code) { return kCodes[static_cast<std::size_t>(code)]; }

std::string_view to_string(Code code) { return info_of(code).name; }

Code code_named(std::string_view name) {
  const auto* found = std::find_if(kCodes.begin(), kCodes.end(), [&](const CodeInfo& one) { return one.name == name; });
  return found == kCodes.end() ? Code::unknown : found->code;
}

std::string storage_faults_in_sql() {
  std::vector<std::string> names;
  for (const CodeInfo& one : kCodes) {
    if (one.is_storage_fault) names.push_back("'" + std::string(one.name) + "'");
  }
  return joined(names, ", ");
}

}  // namespace ckptdb::model
