#include <cmath>
#include <map>
#include <string>

#include "db/experiments/experiments.h"
#include "db/writers/readings.h"
#include "model/frameworks.h"
#include "util/text.h"

namespace ckptdb::db {
namespace {

model::LogKind kind_by_name(std::string_view name) {
  using enum model::LogKind;
  if (contains(name, ".tfevents.")) return tensorboard;
  if (name.ends_with(model::kTrainerState)) return trainer;
  return lowercase(name).ends_with("sv") ? csv : jsonl;
}

double value_in(const Statement& row, int column) {
  const Value value = row.value(column);
  const auto* name = std::get_if<std::string>(&value);
  return name == nullptr  ? row.real(column).value_or(NAN)
         : *name == "nan" ? NAN
         : *name == "inf" ? INFINITY
                          : -INFINITY;
}

// Each point goes back to the log that it came from. The points that were thinned away count for the first of them.
void convert_reading(Connection& index, std::int64_t id) {
  std::map<std::int64_t, model::Curves> by_log;
  Statement& curve = index.cached("SELECT name, curve, point_count FROM old_curve WHERE reading_id = ?");
  Statement& point =
      index.cached("SELECT log, step, value FROM old_point WHERE reading_id = ? AND curve = ? ORDER BY step");
  for (curve.with(id); curve.step();) {
    model::Curve* first = nullptr;
    std::int64_t hidden = curve.integer(2);
    for (point.with(id, curve.integer(1)); point.step(); --hidden) {
      model::Curve& part = by_log[point.integer(0)][std::string(curve.text(0))];
      part.is_epoch = model::names_the_epoch(curve.text(0));
      part.append({point.integer(1), value_in(point, 2)}, {});
      if (first == nullptr) first = &part;
    }
    if (first != nullptr) first->add_hidden_points(hidden);
  }
  Statement& log = index.cached("SELECT log, name FROM old_log WHERE reading_id = ?");
  for (log.with(id); log.step();) {
    store_log(index, id, log.integer(0),
              {.name = std::string(log.text(1)),
               .kind = kind_by_name(log.text(1)),
               .curves = model::pack(by_log[log.integer(0)])});
  }
}

}  // namespace

void upgrade_experiments(Connection& index) {
  if (!index.prepare("SELECT 1 FROM temp.sqlite_schema WHERE name = 'old_point'").integer_for()) return;
  if (index.prepare("SELECT 1 FROM old_log").integer_for()) {
    index.execute(R"(
      CREATE INDEX temp.old_log_by_reading ON old_log (reading_id);
      CREATE INDEX temp.old_curve_by_reading ON old_curve (reading_id);
      CREATE INDEX temp.old_point_by_curve ON old_point (reading_id, curve, step))");
    for (Statement reading = index.prepare("SELECT DISTINCT reading_id FROM old_log"); reading.step();)
      convert_reading(index, reading.integer(0));
  }
  index.execute(R"(
    DROP TABLE temp.old_log; DROP TABLE temp.old_curve; DROP TABLE temp.old_point;
    INSERT OR IGNORE INTO _stale_place SELECT path FROM _run UNION ALL SELECT path FROM _experiment)");
}

}  // namespace ckptdb::db
