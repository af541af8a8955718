#pragma once

#include <atomic>
#include <optional>
#include <string>
#include <vector>

#include "scan/scan.h"

namespace ckptdb::merge {

struct Request {
  std::string index_file;
  std::vector<std::string> shard_files;
  std::optional<std::string> batch{};  // Every shard must have been given this one.
  // How long before the last shard another may have started. By default, 12 hours unless they share a batch.
  std::optional<std::int64_t> max_spread_seconds{};
  bool allow_empty = false;
  const std::atomic<bool>* stop = nullptr;
};

// Publishes what the shards of one scan found, as scan::update_index() would have. It needs no access to their roots.
// If it throws (Fatal or db::Busy), the index is as it was.
scan::Outcome merge_shards(const Request& request);

}  // namespace ckptdb::merge
