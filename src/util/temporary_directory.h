#pragma once

#include <string>

namespace ckptdb {

// A private directory under TMPDIR, which the destructor removes with all that it holds.
class TemporaryDirectory {
 public:
  TemporaryDirectory();  // Throws Fatal.
  ~TemporaryDirectory();
  TemporaryDirectory(const TemporaryDirectory&) = delete;
  TemporaryDirectory& operator=(const TemporaryDirectory&) = delete;

  [[nodiscard]] const std::string& path() const { return path_; }

 private:
  std::string path_;
};

}  // namespace ckptdb
