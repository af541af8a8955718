#include "db/queries/config_values.h"

#include "util/location.h"

namespace ckptdb::db {

void for_each_config_value(Connection& index, const std::function<void(const ConfigValue&)>& visit) {
  // Each step of a run has much the same documents, so each distinct one is parsed once for its run.
  Statement select = index.prepare(R"(
    SELECT experiment, experiment, document, 0, name, value FROM settings
    WHERE typeof(value) = 'integer' OR (typeof(value) = 'text' AND value GLOB '*[0-9/]*')
    UNION ALL
    SELECT d.experiment, d.holder, d.name, NOT d.is_current, t.key, t.atom
    FROM (
      SELECT coalesce(r.experiment, r.path) AS experiment, coalesce(c.path, r.path) AS holder, d.name, d.json_id,
             max(coalesce(c.is_latest, 1)) AS is_current
      FROM _document AS d JOIN _run AS r ON r.id = d.run_id LEFT JOIN _checkpoint AS c ON c.id = d.checkpoint_id
      GROUP BY d.run_id, d.json_id) AS d
    JOIN _json AS j ON j.id = d.json_id, json_tree(j.json) AS t
    WHERE t.type = 'integer' OR (t.type = 'text' AND t.atom GLOB '*[0-9/]*'))");
  while (select.step()) {
    const std::string name = select.path(2);
    const std::string_view key = select.text(4);
    visit({select.path(0), name.starts_with('/') || is_url(name) ? name : child_of(select.path(1), name),
           select.integer(3) != 0, key.substr(key.rfind('/') + 1), select.text(5)});
  }
}

}  // namespace ckptdb::db
