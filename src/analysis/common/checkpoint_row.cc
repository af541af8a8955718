#include "analysis/common/checkpoint_row.h"

#include <algorithm>
#include <utility>

#include "util/location.h"

namespace ckptdb::analysis {
namespace {

std::vector<std::span<const CheckpointRow>> split_rows(std::span<const CheckpointRow> rest, bool splits_series) {
  std::vector<std::span<const CheckpointRow>> groups;
  while (!rest.empty()) {
    const auto end = std::find_if(rest.begin(), rest.end(), [&](const CheckpointRow& one) {
      return one.run() != rest.front().run() || (splits_series && one.series != rest.front().series);
    });
    groups.emplace_back(rest.begin(), end);
    rest = rest.subspan(groups.back().size());
  }
  return groups;
}

}  // namespace

std::string_view CheckpointRow::run() const { return parent_of(location); }

std::vector<CheckpointRow> load_checkpoint_rows(db::Connection& index, const Scope& scope) {
  std::vector<db::CheckpointSummary> summaries = db::load_checkpoint_summaries(index, scope.location);
  std::vector<CheckpointRow> checkpoints;
  checkpoints.reserve(summaries.size());
  for (db::CheckpointSummary& summary : summaries) {
    const bool is_in_scope = scope.contains(summary.location);
    checkpoints.push_back({std::move(summary), is_in_scope});
  }
  return checkpoints;
}

std::vector<std::span<const CheckpointRow>> by_run(std::span<const CheckpointRow> checkpoints) {
  return split_rows(checkpoints, false);
}

std::vector<std::span<const CheckpointRow>> by_series(std::span<const CheckpointRow> checkpoints) {
  return split_rows(checkpoints, true);
}

}  // namespace ckptdb::analysis
