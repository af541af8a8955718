#include "report/root_states.h"

#include "db/update/roots.h"
#include "normalise/labels.h"
#include "util/location.h"
#include "util/utf8.h"

namespace ckptdb::report {

void list_root_states(db::Connection& index) {
  index.execute(R"(
    CREATE TEMP TABLE root_states AS
    SELECT root, coalesce(r.status, 'failed') AS state, r.succeeded_at, r.checkpoint_count AS checkpoints,
           coalesce(c.bytes, 0.0) + coalesce(r.other_bytes, 0) AS bytes, r.other_bytes,
           coalesce(r.status != 'ok', 0) AS is_lower_bound,
           r.trash_bytes, r.capacity_bytes, r.free_bytes, r.days_until_full
    FROM (SELECT root FROM scans UNION SELECT root FROM roots)
    LEFT JOIN roots AS r USING (root)
    LEFT JOIN (SELECT root, total(file_bytes) AS bytes FROM checkpoints GROUP BY root) AS c USING (root))");
}

RootFinder::RootFinder(db::Connection& index) {
  for (db::Root& root : db::load_roots(index)) {
    label_patterns_.emplace(escape_bytes(root.location), std::move(root.options.labels));
  }
}

std::string_view RootFinder::root_of(std::string_view location) const {
  for (; !label_patterns_.contains(location); location = parent_of(location)) {
    if (is_top(location)) return {};
  }
  return label_patterns_.find(location)->first;
}

std::map<std::string, std::string> RootFinder::labels_of(std::string_view location) const {
  const std::string_view root = root_of(location);
  if (root.empty()) return {};
  return normalise::labels_of(relative_to(location, root), label_patterns_.find(root)->second);
}

}  // namespace ckptdb::report
