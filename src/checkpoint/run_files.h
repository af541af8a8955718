#pragma once

#include <memory>
#include <vector>

#include "checkpoint/layout.h"
#include "frameworks/framework.h"
#include "model/records.h"

namespace ckptdb::checkpoint {

// The frameworks that have their run directory in `run`. Ask before its subdirectories are taken out of it.
std::vector<const frameworks::Framework*> frameworks_with_run_directory(const storage::Directory& run);

// A run's own documents: its JSON files, and what frameworks keep in their run directories.
class RunFiles {
 public:
  // `run` is open, and is only read. A run directory gets a listing of its own, since another thread may be crawling
  // it.
  RunFiles(const storage::Directory& run, const std::vector<const frameworks::Framework*>& with_run_directory,
           const Layout& layout);

  [[nodiscard]] model::Fingerprint fingerprint() const;
  model::Run read();

 private:
  struct RunDirectory {
    const frameworks::Framework* framework;
    std::unique_ptr<storage::Directory> directory;
    bool is_unlisted;
  };

  const storage::Directory& run_;
  const Layout& layout_;
  std::vector<RunDirectory> run_directories_;
};

}  // namespace ckptdb::checkpoint
