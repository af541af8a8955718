#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "db/queries/values.h"
#include "db/value_spool.h"
#include "scan/crawl/shard.h"

namespace ckptdb::scrub {

// Which checkpoints to read.
struct Selection {
  std::optional<std::string> scope{};  // As the index spells it.
  bool only_latest = false;
  Amount again_seconds{};
  Amount max_bytes{};
  std::optional<scan::Shard> shard{};
};

struct PlannedCheckpoint : db::CheckpointToScrub {
  std::int64_t bytes = 0;     // To be read now.
  bool is_cut_short = false;  // The budget covers only some of its tensors.
};

struct Plan {
  std::vector<PlannedCheckpoint> checkpoints;
  std::int64_t bytes = 0;
  std::int64_t bucket_bytes = 0;
  std::int64_t left_out = 0;  // Checkpoints that need reading and are beyond the budget.
};

using SpooledItems = std::map<std::string, db::ValueSpool::Entry, std::less<>>;

// Leaves out what is already in the spool.
Plan make_plan(db::Connection& index, const Selection& selection, const SpooledItems& spooled);

}  // namespace ckptdb::scrub
