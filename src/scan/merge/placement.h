#pragma once

#include <vector>

#include "scan/merge/shard_set.h"

namespace ckptdb::merge {

// Where one of the shards' roots goes in the index.
struct Placement {
  db::Root root;  // That root with the shards' options, or the index's root that it is a part of.
  bool is_known;  // The index has it already.
};

// Throws Fatal if `index` would have scanned the shards' `nth` root in another way than they did.
Placement place_root(db::Connection& index, const std::vector<ShardFile>& shards, std::size_t nth);

}  // namespace ckptdb::merge
