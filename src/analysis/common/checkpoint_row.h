#pragma once

#include <span>
#include <string>
#include <vector>

#include "analysis/common/scope.h"
#include "model/problem.h"

namespace ckptdb::analysis {

// A checkpoint's place in its run, as the index has it.
struct CheckpointRow {
  std::int64_t id;
  std::string location;
  std::string series;
  Amount step;
  model::Status status;
  bool is_latest;
  std::int64_t written_at;  // Its `saved_at`; or, if it has no file to tell by, when it was first seen.
  std::int64_t file_bytes;
  Amount fingerprint;
  bool is_in_scope;

  [[nodiscard]] std::string_view run() const;
};

// All the checkpoints of the runs that have one in the scope, by run, series and step.
std::vector<CheckpointRow> load_checkpoint_rows(db::Connection& index, const Scope& scope);

std::vector<std::span<const CheckpointRow>> by_run(std::span<const CheckpointRow> checkpoints);
std::vector<std::span<const CheckpointRow>> by_series(std::span<const CheckpointRow> checkpoints);

// When each place was last crawled.
class ScanTimes {
 public:
  explicit ScanTimes(db::Connection& index);

  // By a scan that may have missed parts of it.
  [[nodiscard]] Amount last_seen(std::string_view location) const { return newest_over(location, seen_); }

  // By a scan that met no fault.
  [[nodiscard]] Amount last_read_whole(std::string_view location) const { return newest_over(location, read_whole_); }

 private:
  using ByPlace = std::map<std::string, Amount, std::less<>>;
  static Amount newest_over(std::string_view location, const ByPlace& times);

  ByPlace seen_;
  ByPlace read_whole_;
};

}  // namespace ckptdb::analysis
