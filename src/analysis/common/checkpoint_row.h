#pragma once

#include <map>
#include <span>
#include <string>
#include <vector>

#include "analysis/common/scope.h"
#include "db/queries/checkpoint_summaries.h"

namespace ckptdb::analysis {

struct CheckpointRow : db::CheckpointSummary {
  bool is_in_scope;

  [[nodiscard]] std::string_view run() const;
};

// Loads every checkpoint of each run that has one in the scope. They are sorted by run, series and step.
std::vector<CheckpointRow> load_checkpoint_rows(db::Connection& index, const Scope& scope);

std::vector<std::span<const CheckpointRow>> by_run(std::span<const CheckpointRow> checkpoints);
std::vector<std::span<const CheckpointRow>> by_series(std::span<const CheckpointRow> checkpoints);

// Says when a location was last scanned.
class ScanTimes {
 public:
  explicit ScanTimes(db::Connection& index);

  // Counts partial scans too.
  [[nodiscard]] Amount last_scan(std::string_view location) const { return newest_at_or_above(location, last_scans_); }

  // Counts only scans that met no storage fault.
  [[nodiscard]] Amount last_full_scan(std::string_view location) const {
    return newest_at_or_above(location, last_full_scans_);
  }

 private:
  using TimeByLocation = std::map<std::string, Amount, std::less<>>;
  static Amount newest_at_or_above(std::string_view location, const TimeByLocation& times);

  TimeByLocation last_scans_;
  TimeByLocation last_full_scans_;
};

}  // namespace ckptdb::analysis
