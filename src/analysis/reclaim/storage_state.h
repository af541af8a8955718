#pragma once

#include <set>
#include <string>
#include <vector>

#include "analysis/common/checkpoint_row.h"
#include "analysis/common/root_storage.h"
#include "analysis/reclaim/reclaim.h"

// What `reclaim` learns from storage itself.
namespace ckptdb::analysis {

// A file with more than one name.
struct SharedFile {
  std::pair<std::uint64_t, std::uint64_t> device_and_inode;
  std::int64_t names;
  std::int64_t bytes;
};

struct CheckpointLook {
  std::optional<std::string> doubt;  // How it differs from the index: "is gone".
  std::optional<Hold> hold;
  std::int64_t modified_at = 0;
  std::int64_t unshared_bytes = 0;
  std::vector<SharedFile> shared_files;
};

struct RunLook {
  std::optional<std::string> doubt;
  std::vector<CheckpointLook> checkpoints;  // One for each standing.
  std::vector<std::string> symlinks;        // In the run's directory, and in all its checkpoints, indexed or not.
};

RunLook look_at_run(std::span<const CheckpointRow> run, Storages& storages);

// The symlinks directly in a directory, whatever --exclude says.
std::vector<std::string> symlinks_in(const std::string& directory, const storage::Listing& listing);

// What a local symlink needs in order to work as it does now: each further link on the way, each directory that it
// leaves by `..`, and its target.
std::vector<std::string> needs_of_symlink(const std::string& link);

}  // namespace ckptdb::analysis
