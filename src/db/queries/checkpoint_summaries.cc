#include "db/queries/checkpoint_summaries.h"

#include <fmt/format.h>

#include "db/stored_values.h"

namespace ckptdb::db {

std::vector<CheckpointSummary> load_checkpoint_summaries(Connection& index,
                                                         const std::optional<std::string>& location) {
  Statement select = index.prepare(fmt::format(R"(
    SELECT c.id, c.path, c.series, c.step, c.status, c.is_latest, coalesce(c.saved_at, c.first_seen_at), c.file_bytes,
           c.fingerprint
    FROM _checkpoint AS c JOIN _run AS r ON r.id = c.run_id
    WHERE c.run_id IN (SELECT run_id FROM _checkpoint WHERE {})
    ORDER BY r.path, c.series, c.step, c.saved_at, c.path)",
                                               location ? within("path") : "TRUE"));
  if (location) select.with(Path{*location});
  std::vector<CheckpointSummary> checkpoints;
  while (select.step()) {
    checkpoints.push_back({select.integer(0), select.path(1), std::string(select.text(2)), select.amount(3),
                           status_named(select.text(4)), select.integer(5) != 0, select.integer(6), select.integer(7),
                           select.amount(8)});
  }
  return checkpoints;
}

}  // namespace ckptdb::db
