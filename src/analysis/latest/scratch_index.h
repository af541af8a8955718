#pragma once

#include <string>

#include "db/roots.h"

namespace ckptdb::analysis {

// An index in a directory of its own under TMPDIR, which is removed with it.
class ScratchIndex {
 public:
  // It has this root, of which nothing is scanned yet. Throws Fatal.
  explicit ScratchIndex(const db::Root& root);
  ~ScratchIndex();
  ScratchIndex(const ScratchIndex&) = delete;
  ScratchIndex& operator=(const ScratchIndex&) = delete;

  [[nodiscard]] std::string file() const { return directory_ + "/index.sqlite"; }

 private:
  ScratchIndex();

  std::string directory_;
};

}  // namespace ckptdb::analysis
