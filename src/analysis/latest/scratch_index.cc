#include "analysis/latest/scratch_index.h"

#include <fmt/format.h>

#include <cerrno>
#include <cstdlib>
#include <filesystem>
#include <system_error>

#include "db/update.h"
#include "util/descriptor.h"
#include "util/environment.h"
#include "util/result.h"

namespace ckptdb::analysis {

ScratchIndex::ScratchIndex() {
  const std::string chosen = environment("TMPDIR");
  const std::string parent = chosen.empty() ? "/tmp" : chosen;
  directory_ = parent + "/ckptdb-XXXXXX";
  if (::mkdtemp(directory_.data()) == nullptr) {
    throw Fatal(
        fmt::format("cannot make a temporary index in {} (TMPDIR chooses the place): {}", parent, errno_text(errno)));
  }
}

// It delegates, so that the destructor runs if the rest throws.
ScratchIndex::ScratchIndex(const db::Root& root) : ScratchIndex() {
  db::Update update(file(), "");
  db::register_root(update.connection(), root);
  update.publish();
}

ScratchIndex::~ScratchIndex() {
  std::error_code ignored;
  std::filesystem::remove_all(directory_, ignored);
}

}  // namespace ckptdb::analysis
