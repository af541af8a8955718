#pragma once

#include "support/archive.h"
#include "support/program.h"
#include "util/text.h"

namespace ckptdb::test {

// Indexes an archive of one checkpoint with the real program.
class IndexProgram : public ArchiveTest {
 protected:
  IndexProgram() { put("team/run/1"); }

  [[nodiscard]] Lines index_words(Lines more = {}) const {
    more.insert(more.begin(), {"index", "--db", db, root});
    return more;
  }

  Finished run_index(const Lines& more = {}, const std::function<void()>& in_child = {}) {
    return run_ckptdb(index_words(more), in_child);
  }
};

}  // namespace ckptdb::test
