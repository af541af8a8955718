#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "db/roots.h"
#include "model/records.h"

namespace ckptdb::merge {

// The folders that hold the index and the shards, which may lie in a root. A scan does not count its own files, but a
// shard does not know the names of the index or the other shards. So the merge counts these folders again.
class OwnFolders {
 public:
  explicit OwnFolders(const std::vector<std::string>& databases);

  [[nodiscard]] bool contain(const std::string& folder) const { return folders_.contains(folder); }

  // What the folder holds besides our files and checkpoints. None if it cannot be listed.
  [[nodiscard]] std::optional<model::Folder> recount(const std::string& folder, const db::Root& root) const;

 private:
  std::set<std::string> folders_;
  std::vector<std::string> files_;
};

}  // namespace ckptdb::merge
