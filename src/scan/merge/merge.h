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
  std::optional<std::string> batch{};  // If set, every shard must have been given this batch.
  // How much earlier than the last shard another may have started. The default is 12 hours, or no limit within a batch.
  std::optional<std::int64_t> max_spread_seconds{};
  bool allow_empty = false;
  const std::atomic<bool>* stop = nullptr;
  db::UpdateOptions update{};
};

// Publishes what the shards of one scan found, as scan::update_index() would have. It needs no access to their roots.
// If it throws (Fatal or db::Busy), the index keeps all its rows.
scan::Outcome merge_shards(const Request& request);

}  // namespace ckptdb::merge
