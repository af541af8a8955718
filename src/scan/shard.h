#pragma once

#include <string_view>

#include "util/hash.h"

namespace ckptdb::scan {

// One of `count` disjoint parts of a root. Every shard lists the directories above `depth`; each directory at that
// depth, and each checkpoint or file above it, belongs to the shard that its path hashes to.
struct Shard {
  unsigned index = 0;
  unsigned count = 1;
  unsigned depth = 2;

  // `relative` is a path from the root. Shards are incremental only while this function stays as it is.
  [[nodiscard]] bool owns(std::string_view relative) const { return hash_of(relative).low % count == index; }
};

}  // namespace ckptdb::scan
