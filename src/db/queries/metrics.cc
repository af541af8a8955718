#include "db/queries/metrics.h"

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

}  // namespace ckptdb::db
