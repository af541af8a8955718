#pragma once

#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "analysis/common/root_storage.h"

namespace ckptdb::analysis {

// Everything under a directory or in an archive, grouped into checkpoints as a scan would group it. The keys of its
// maps are locations.
class ListedTree {
 public:
  template <typename T>
  using ByLocation = std::map<std::string, T, std::less<>>;

  struct File {
    storage::File stored;
    const checkpoint::Survey* owner;  // Null outside checkpoints.
    bool holds_item;
  };

  // A symlink, or an entry without content, such as a FIFO.
  struct Link {
    std::string target;  // Empty if it has none, or the storage does not say.
    bool is_followed;
    bool is_special;
  };

  // Lists nothing yet.
  ListedTree(const std::string& location, const model::RootOptions& options);

  // Whether `top` is a directory or an archive, and no part of a checkpoint around it. Fails if it cannot be looked up.
  [[nodiscard]] Result<bool> is_tree() const;
  void list();

  [[nodiscard]] const RootStorage& storage() const { return storage_; }
  [[nodiscard]] bool is_checkpoint() const { return checkpoints.contains(top); }
  [[nodiscard]] bool has_cold_files() const;

  // These convert between locations and paths from `top`, which itself has the path `.`.
  [[nodiscard]] std::string location_of(std::string_view path) const;
  [[nodiscard]] std::string path_of(std::string_view location) const;

  // Whether there is a file, a link or a directory that holds one.
  [[nodiscard]] bool has(const std::string& location) const;

  // Whether something could be there unseen, because of a fault or of a symlink that was not followed.
  [[nodiscard]] bool may_hide(std::string_view location) const;

  std::string top;  // list_if_trees() may move it down from the location that was listed.
  ByLocation<const checkpoint::Survey*> checkpoints;
  ByLocation<File> files;
  ByLocation<Link> links;
  ByLocation<Error> unread;
  std::optional<Error> archive_fault;  // The archive that it lies in is cut short, corrupt or past a limit.

 private:
  void visit(std::unique_ptr<storage::Directory> directory);
  void add_checkpoint(checkpoint::Place place);
  void add_links_below(storage::Directory& directory);
  void add_links(const storage::Directory& directory);
  bool may_follow(const storage::Directory& directory);

  RootStorage storage_;
  std::vector<std::unique_ptr<storage::Directory>> folders_;  // These two own the files' entries.
  std::deque<checkpoint::Survey> surveys_;
  std::vector<std::string> followed_;  // The targets of the symlinks above the folder that is being visited.
};

using ListedTrees = std::pair<std::unique_ptr<ListedTree>, std::unique_ptr<ListedTree>>;

// Gives nothing if the two are to be compared as single checkpoints. An archive usually puts all that it holds into one
// folder, so each top is moved down through such lone folders, to where the two trees share the most paths.
std::optional<ListedTrees> list_if_trees(const std::string& a, const model::RootOptions& a_options,
                                         const std::string& b, const model::RootOptions& b_options);

}  // namespace ckptdb::analysis
