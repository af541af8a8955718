#include "db/queries/metrics.h"

#include <limits>

namespace ckptdb::db {

std::map<std::string, double> metrics_of(Connection& index, std::int64_t checkpoint_id) {
  std::map<std::string, double> metrics;
  Statement& select = index.cached("SELECT name, value, non_finite FROM _metric WHERE checkpoint_id = ?");
  for (select.with(checkpoint_id); select.step();) metrics.emplace(select.text(0), metric_in(select, 1));
  return metrics;
}

std::optional<double> metric_of(Connection& index, std::int64_t checkpoint_id, std::string_view name) {
  Statement& select = index.cached("SELECT value, non_finite FROM _metric WHERE checkpoint_id = ? AND name = ?");
  if (!select.with(checkpoint_id, name).step()) return std::nullopt;
  const double value = metric_in(select, 0);
  select.reset();
  return value;
}

std::set<std::int64_t> checkpoints_with_non_finite_metrics(Connection& index) {
  std::set<std::int64_t> ids;
  Statement select = index.prepare("SELECT DISTINCT checkpoint_id FROM _metric WHERE non_finite IS NOT NULL");
  while (select.step()) ids.insert(select.integer(0));
  return ids;
}

double metric_in(const Statement& row, int column) {
  using Limits = std::numeric_limits<double>;
  if (const std::optional<double> value = row.real(column)) return *value;
  if (row.text(column + 1) == "inf") return Limits::infinity();
  return row.text(column + 1) == "-inf" ? -Limits::infinity() : Limits::quiet_NaN();
}

}  // namespace ckptdb::db
