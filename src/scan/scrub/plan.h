#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "db/queries/values.h"
#include "db/values/value_spool.h"
#include "scan/crawl/shard.h"

namespace ckptdb::scrub {

enum class OnStorage : std::uint8_t { as_indexed, cold, changed };

struct Selection {
  std::optional<std::string> scope{};  // As the index spells it.
  bool only_latest = false;
  Amount again_seconds{};
  Amount max_bytes{};
  std::optional<scan::Shard> shard{};
  bool reads_cold = false;
  // If set, this is called for each checkpoint that fits the budget and is not cold according to the index.
  std::function<OnStorage(const db::CheckpointToScrub&)> ask_storage{};
};

struct PlannedCheckpoint : db::CheckpointToScrub {
  std::int64_t bytes = 0;     // How much this scrub is to read.
  bool is_cut_short = false;  // The budget covers only some of its tensors.
};

struct Plan {
  std::vector<PlannedCheckpoint> checkpoints;
  std::int64_t bytes = 0;
  std::int64_t bucket_bytes = 0;
  std::int64_t left_out = 0;      // Checkpoints that need reading and are beyond the budget.
  std::vector<std::string> cold;  // Checkpoints that need reading and are skipped, because cold reads are billed.
};

using SpooledItems = db::SpoolEntries;

// Leaves out what is already in the spool.
Plan make_plan(db::Connection& index, const Selection& selection, const SpooledItems& spooled);

}  // namespace ckptdb::scrub
