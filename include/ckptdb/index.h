#pragma once

#include <atomic>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "ckptdb/common.h"

// Updating an index, as `ckptdb index` does. Read it with any SQLite client.
namespace ckptdb {

// Each is the option of `ckptdb index` with that name. One that is not set stays as the root remembers it.
struct IndexOptions {
  std::optional<std::vector<std::string>> exclude;
  std::optional<std::vector<std::string>> label;
  std::optional<std::vector<std::string>> role;
  std::optional<bool> one_file_system;
  std::optional<bool> follow_symlinks;
  std::optional<bool> no_documents;
  std::optional<bool> anonymous;
  unsigned jobs = 0;  // 0: as suits the storage.
  bool full = false;
  bool allow_empty = false;

  // Set it from any thread to make update_index save its progress and throw Failure.
  const std::atomic<bool>* stop = nullptr;
};

// A row of the `scans` view.
struct Scan {
  std::string root;
  std::string status;  // "ok", "partial" or "failed".
  std::int64_t added = 0;
  std::int64_t changed = 0;
  std::int64_t unchanged = 0;
  std::int64_t removed = 0;
};

// Another process or thread is updating the same index. what() names it.
class CKPTDB_PUBLIC IndexBusy : public Failure {
 public:
  using Failure::Failure;
};

// Crawls the roots and replaces `index_file` in one step, making it if need be. If it throws IndexBusy or Failure, the
// index is as it was.
CKPTDB_PUBLIC std::vector<Scan> update_index(const std::string& index_file, const std::vector<std::string>& roots,
                                             const IndexOptions& options = {});

}  // namespace ckptdb
