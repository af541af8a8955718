#pragma once

#include "support/archive.h"
#include "support/reading.h"

namespace ckptdb::test {

// An archive to fill from the fixtures in layouts/. Each of their models has 30 parameters.
class LayoutsTest : public ArchiveTest {
 protected:
  void add(std::string_view path, const std::string& from) const {
    fs::create_directories(fs::path(at(path)).parent_path());
    fs::copy(fixture("layouts/" + from), at(path), fs::copy_options::recursive);
  }

  // Scans, and returns these columns after each checkpoint's path.
  Lines scanned(const std::string& columns, const scan::Request& request = {}) {
    index(request);
    return rows("SELECT checkpoint, " + columns + " FROM checkpoints ORDER BY 1");
  }

  [[nodiscard]] Lines keys_of_weights() const {
    return rows("SELECT keys FROM tensors WHERE role = 'param' ORDER BY 1");
  }
};

}  // namespace ckptdb::test
