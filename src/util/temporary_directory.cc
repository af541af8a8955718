#include "util/temporary_directory.h"

#include <fmt/format.h>

#include <cstdlib>
#include <filesystem>

#include "util/descriptor.h"
#include "util/environment.h"
#include "util/result.h"

namespace ckptdb {

TemporaryDirectory::TemporaryDirectory() {
  const std::string chosen = environment("TMPDIR");
  const std::string parent = chosen.empty() ? "/tmp" : chosen;
  path_ = parent + "/ckptdb-XXXXXX";
  if (::mkdtemp(path_.data()) == nullptr) {
    throw Fatal(
        fmt::format("cannot make a temporary index in {} (TMPDIR chooses the place): {}", parent, errno_text()));
  }
}

TemporaryDirectory::~TemporaryDirectory() {
  std::error_code ignored;
  std::filesystem::remove_all(path_, ignored);
}

}  // namespace ckptdb
