#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "analysis/common/checkpoint_row.h"
#include "analysis/common/freed_bytes.h"
#include "analysis/common/root_storage.h"
#include "analysis/reclaim/candidates.h"
#include "model/trash.h"

// Lists runs on storage, so that `reclaim` can confirm what the index says about them.
namespace ckptdb::analysis {

// The files at or under one path.
struct FilesAt {
  std::string path;
  model::FileStamp stamp{};
  std::int64_t bytes = 0;
  std::int64_t unshared_bytes = 0;
  std::vector<HardLink> hard_links{};
};

// `path` is the surveyed checkpoint, or lies in it. Deleting a symlink frees nothing, so symlinks do not count.
FilesAt files_at(const std::string& path, const checkpoint::Survey& survey, std::uint64_t device);

struct CheckpointState {
  std::optional<std::string> mismatch;  // How it differs from the index, such as "is gone".
  std::optional<Hold> hold;
  std::int64_t modified_at = 0;
  FilesAt files{};
  std::uint64_t device = 0;
};

struct Confirmation {
  std::map<std::size_t, CheckpointState> checkpoints;  // By position. Only runs with a candidate are listed.
  std::vector<MismatchedRun> mismatched_runs;
  std::set<std::string> symlinks;  // Those in and above these runs, whether the index has them or not.
};

// Holds back the candidates that storage speaks against. A run that is not as indexed is left with none.
Confirmation confirm_on_storage(Selection& selection, Storages& storages, const ReclaimRequest& request);

}  // namespace ckptdb::analysis
