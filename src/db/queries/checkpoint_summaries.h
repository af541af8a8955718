#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "db/sqlite.h"
#include "model/problem.h"

namespace ckptdb::db {

// The columns of a checkpoint that are needed to compare it with the others in its run.
struct CheckpointSummary {
  std::int64_t id;
  std::string location;
  std::string series;
  Amount step;
  model::Status status;
  bool is_latest;
  std::int64_t written_at;  // Its `saved_at`, or its `first_seen_at` if no file gives a time.
  std::int64_t file_bytes;
  Amount fingerprint;  // Null if the last scan could not read all of it.
};

// Loads every checkpoint of each run that has a checkpoint at or under `location`, or of all runs if there is no
// location. They are sorted by run, series and step.
std::vector<CheckpointSummary> load_checkpoint_summaries(Connection& index, const std::optional<std::string>& location);

}  // namespace ckptdb::db
