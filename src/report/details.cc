#include "report/details.h"

#include <fmt/format.h>

#include <algorithm>
#include <functional>
#include <map>
#include <string>
#include <vector>

#include "analysis/compare/compare.h"
#include "model/recorded.h"
#include "report/curves.h"
#include "report/json_text.h"
#include "report/layers.h"

namespace ckptdb::report {
namespace {

constexpr std::int64_t kRowsPerEntry = 100;

// These limits keep one experiment or tree from crowding out the rest. The page says when something was cut.
constexpr std::int64_t kMostItems = 100;
constexpr std::int64_t kMostTensors = 20'000;
constexpr std::int64_t kMostDocuments = 20;
constexpr std::int64_t kMostDocumentCharacters = 32'000;
constexpr std::int64_t kMostSettings = 3000;
constexpr std::int64_t kMostSettingCharacters = 500;
constexpr std::int64_t kMostLinks = 50;
constexpr std::size_t kFewestMetricColumns = 3;
constexpr std::size_t kMostMetricColumns = 32;

// How many rows, points or steps each experiment gets depends on the room that there is for all of them.
struct Allowance {
  std::string_view sizes_sql;  // How many each experiment has.
  std::int64_t packed_bytes;   // About what one takes in the file.
  std::int64_t fewest;
  std::int64_t most;
};

constexpr Allowance kCheckpointRows{R"(
  SELECT sum(1 + min((SELECT count(*) FROM metrics WHERE checkpoint_id = l.checkpoint_id), 32) / 8)
  FROM listed AS l GROUP BY number)",
                                    40, 12, 25'000};
constexpr Allowance kLayerSteps{"SELECT count(*) FROM listed WHERE is_scrubbed GROUP BY number", 200, 3, 48};
constexpr Allowance kCurvePoints{R"(
  SELECT sum(points) FROM (
    SELECT number, count(*) AS points FROM listed CROSS JOIN metrics USING (checkpoint_id) GROUP BY number
    UNION ALL SELECT number, count(*) FROM ranked_experiments CROSS JOIN curve_points USING (experiment) GROUP BY number)
  GROUP BY number)",
                                 10, 100, 40'000};

// Steps are always sent as text, since JavaScript's numbers are exact only up to 53 bits.
std::string experiments_entry(db::Connection& index, std::int64_t entry) {
  db::Statement& experiments = index.cached(R"(
    SELECT e.experiment AS path, e.root, e.owner, e.checkpoint_count, e.last_saved_at, e.state, k.last_good, k.errors, k.warnings,
           CAST(e.latest_step AS TEXT) AS latest_step, CAST(k.last_good_step AS TEXT) AS last_good_step, k.growth,
           k.growth_since, k.unseen_since, total(l.is_scrubbed) AS scrubbed,
           m.param_count, m.min_param_count, k.bytes, k.other_bytes, k.is_lower_bound,
           total(x.freed_bytes) AS reclaimable, group_concat(DISTINCT l.status) AS statuses,
           (SELECT framework FROM checkpoints WHERE checkpoint_id = m.checkpoint_id) AS framework,
           (SELECT group_concat(DISTINCT format) FROM models AS o CROSS JOIN items USING (checkpoint_id)
            WHERE o.number = k.number) AS formats
    FROM ranked_experiments AS k CROSS JOIN experiments AS e USING (experiment)
    CROSS JOIN models AS m ON m.number = k.number AND m.place = 1 CROSS JOIN listed AS l ON l.number = k.number
    LEFT JOIN reclaimable AS x ON x.checkpoint_id = l.checkpoint_id
    WHERE k.number >= ?1 AND k.number < ?1 + ?2 GROUP BY k.number ORDER BY k.number)");
  db::Statement& parts = index.cached(R"(
    SELECT number - ?1 AS row, owner, total(file_bytes) AS bytes, max(is_lower_bound) AS is_lower_bound,
           count(*) AS checkpoint_count, total(freed_bytes) AS reclaimable,
           (SELECT json_group_object(name, value) FROM labels WHERE run = l.run) AS labels
    FROM listed AS l LEFT JOIN reclaimable USING (checkpoint_id)
    WHERE number >= ?1 AND number < ?1 + ?2 GROUP BY number, run, owner)");
  return JsonObject()
      .add("experiments", json_table(experiments.with(entry * kRowsPerEntry, kRowsPerEntry)))
      .add("parts", json_table(parts.with(entry * kRowsPerEntry, kRowsPerEntry)))
      .text();
}

std::string findings_entry(db::Connection& index, std::int64_t entry) {
  db::Statement& findings = index.cached(R"(
    SELECT severity, code, location, run, experiment, last_good, message, first_seen_at FROM ranked_findings
    WHERE number >= ?1 AND number < ?1 + ?2 ORDER BY number)");
  return json_table(findings.with(entry * kRowsPerEntry, kRowsPerEntry));
}

std::string folders_entry(db::Connection& index, std::int64_t entry) {
  db::Statement& folders = index.cached(R"(
    SELECT path, owner, files, bytes, is_lower_bound, labels FROM ranked_folders
    WHERE number >= ?1 AND number < ?1 + ?2 ORDER BY number)");
  return json_table(folders.with(entry * kRowsPerEntry, kRowsPerEntry));
}

std::string paths_entry(db::Connection& index, std::int64_t entry) {
  db::Statement& paths =
      index.cached("SELECT path, owner FROM ranked_paths WHERE number >= ?1 AND number < ?1 + ?2 ORDER BY number");
  return json_table(paths.with(entry * kRowsPerEntry, kRowsPerEntry));
}

// After the most telling metrics come those by which checkpoints can be ranked.
std::vector<std::string> metric_columns(db::Connection& index, std::int64_t number, std::size_t most) {
  db::Statement& select = index.cached(
      "SELECT DISTINCT m.name FROM listed AS l CROSS JOIN metrics AS m USING (checkpoint_id) WHERE l.number = ?");
  std::vector<std::string> names;
  for (select.with(number); select.step();) names.emplace_back(select.text(0));
  std::sort(names.begin(), names.end(), is_more_telling);
  std::stable_partition(names.begin() + std::min<std::ptrdiff_t>(std::ssize(names), kFewestMetricColumns), names.end(),
                        [](const std::string& name) { return model::direction_of(name) != 0; });
  names.resize(std::min(names.size(), most));
  for (std::string& name : names) name = json_of(name);
  return names;
}

std::string checkpoints_entry(db::Connection& index, std::int64_t number, std::int64_t most_rows) {
  db::Statement& checkpoints = index.cached(R"(
    SELECT l.name, l.series, CAST(l.step AS TEXT) AS step, l.status, l.is_good, l.is_best, l.saved_at,
           c.save_seconds, c.file_count, l.file_bytes AS bytes, l.is_lower_bound,
           iif(l.status = 'complete', c.not_good_because, (
             SELECT message FROM problems WHERE checkpoint_id = l.checkpoint_id
             ORDER BY severity != 'error', severity != 'warning', location)) AS reason,
           (SELECT reason FROM reclaimable WHERE checkpoint_id = l.checkpoint_id) AS reclaimable_as,
           (SELECT json_group_array(json_array(n.key, coalesce(m.value, m.non_finite)))
            FROM json_each(?3) AS n CROSS JOIN metrics AS m ON m.checkpoint_id = l.checkpoint_id AND m.name = n.value) AS metrics
    FROM listed AS l CROSS JOIN checkpoints AS c USING (checkpoint_id)
    WHERE l.number = ?1 ORDER BY l.step DESC, l.saved_at DESC, l.name LIMIT ?2)");
  db::Statement& models = index.cached(R"(
    SELECT name, series, checkpoints, CAST(last_good_step AS TEXT) AS last_good_step, param_count, min_param_count,
           bytes, has_gap AS is_lower_bound, total
    FROM models WHERE number = ? ORDER BY place)");
  db::Statement& items = index.cached(R"(
    SELECT m.name AS model, i.name, i.format, i.tensor_count, t.number AS tree, count(*) OVER () AS total
    FROM models AS m CROSS JOIN items AS i USING (checkpoint_id) LEFT JOIN ranked_trees AS t USING (tree_id)
    WHERE m.number = ?1 ORDER BY m.place, i.min_param_count DESC, i.name LIMIT ?2)");
  const std::string names = json_list(
      metric_columns(index, number, most_rows == kCheckpointRows.most ? kMostMetricColumns : kFewestMetricColumns));
  db::Statement& lineage = index.cached(R"(
    SELECT is_origin, kind, name AS setting, location, other, count(*) OVER () AS total FROM lineage WHERE number = ?1
    ORDER BY is_origin DESC, other, location LIMIT ?2)");
  return JsonObject()
      .add("checkpoints", json_table(checkpoints.with(number, most_rows, names)))
      .add("metric_names", names)
      .add("lineage", json_table(lineage.with(number, kMostLinks)))
      .add("models", json_table(models.with(number)))
      .add("items", json_table(items.with(number, kMostItems)))
      .text();
}

std::string settings_entry(db::Connection& index, std::int64_t number) {
  db::Statement& settings = index.cached(fmt::format(R"(
    SELECT document, name, count(*) OVER () AS total,
           CASE WHEN typeof(value) = 'real' AND abs(value) < 1e999 THEN value
                WHEN length(value) > ?3 THEN substr(value, 1, ?3) || '…' ELSE CAST(value AS TEXT) END AS value
    FROM ranked_experiments CROSS JOIN settings USING (experiment) WHERE number = ?1 ORDER BY name, {} LIMIT ?2)",
                                                     analysis::kNearestConfigFirst));
  return json_table(settings.with(number, kMostSettings, kMostSettingCharacters));
}

std::string documents_entry(db::Connection& index, std::int64_t number) {
  db::Statement& documents = index.cached(R"(
    SELECT d.name, iif(length(d.json) <= ?3, d.json, NULL) AS json, d.checkpoint IS NULL AS is_own,
           count(*) OVER () AS total
    FROM (SELECT DISTINCT run FROM listed WHERE number = ?1) CROSS JOIN documents AS d USING (run)
    WHERE d.checkpoint IS NULL OR d.checkpoint_id = (SELECT checkpoint_id FROM models WHERE number = ?1 AND place = 1)
    ORDER BY is_own DESC, d.name LIMIT ?2)");
  return json_table(documents.with(number, kMostDocuments, kMostDocumentCharacters));
}

std::string tree_entry(db::Connection& index, std::int64_t tree) {
  db::Statement& tensors = index.cached(R"(
    SELECT path, role, dtype, shape, iif(shape IS NULL, write_shape, NULL) AS write_shape, elements, min_elements,
           logical_bytes, partition_spec
    FROM tree_tensors WHERE tree_id = (SELECT tree_id FROM ranked_trees WHERE number = ?1) ORDER BY position LIMIT ?2)");
  return json_table(tensors.with(tree, kMostTensors));
}

// Each list may take a share of the bytes that the earlier lists have left.
class ListPacker {
 public:
  using Entry = std::function<std::string(db::Connection&, std::int64_t)>;
  using LimitedEntry = std::function<std::string(db::Connection&, std::int64_t, std::int64_t)>;

  ListPacker(db::Connection& index, std::size_t bytes) : index_(index), left_(bytes) {}

  // Each of these goes on where the list of that name stopped, and returns how many have fitted in all.
  std::int64_t add(const std::string& name, std::size_t percent, std::int64_t count, const Entry& entry) {
    PackedList& list = lists_[name];
    left_ -= list.grow(left_ * percent / 100, count, [&](std::int64_t i) { return entry(index_, i); });
    return list.count();
  }

  std::int64_t add_rows(const std::string& name, std::size_t percent, const Entry& entry) {
    const std::int64_t rows = rows_in("ranked_" + name);
    return std::min(rows, kRowsPerEntry * add(name, percent, (rows + kRowsPerEntry - 1) / kRowsPerEntry, entry));
  }

  std::int64_t add_shared(const std::string& name, std::size_t percent, std::int64_t count, const Allowance& allowance,
                          const LimitedEntry& entry) {
    std::int64_t& each = shares_[name];
    if (each == 0) {
      std::vector<std::int64_t> sizes;
      for (db::Statement select = index_.prepare(allowance.sizes_sql); select.step();)
        sizes.push_back(select.integer(0));
      const auto room = static_cast<std::int64_t>(left_ * percent / 100) / allowance.packed_bytes;
      each = std::clamp(fair_share(std::move(sizes), room), allowance.fewest, allowance.most);
    }
    return add(name, percent, count, [&](db::Connection& index, std::int64_t i) { return entry(index, i, each); });
  }

  [[nodiscard]] std::size_t left() const { return left_; }
  [[nodiscard]] const std::map<std::string, PackedList>& lists() const { return lists_; }

  std::int64_t rows_in(const std::string& table) {
    return index_.prepare("SELECT count(*) FROM " + table).integer_for().value_or(0);
  }

 private:
  db::Connection& index_;
  std::size_t left_;
  std::map<std::string, PackedList> lists_;
  std::map<std::string, std::int64_t> shares_;
};

void share_room(ListPacker& packer, bool with_documents) {
  packer.add_rows("findings", 15, findings_entry);
  const std::int64_t experiments = packer.add_rows("experiments", 45, experiments_entry);
  packer.add_rows("folders", 15, folders_entry);
  packer.add_rows("paths", 10, paths_entry);
  const std::int64_t opened = packer.add_shared("checkpoints", 50, experiments, kCheckpointRows, checkpoints_entry);
  packer.add_shared("curves", 55, opened, kCurvePoints,
                    [&](db::Connection& index, std::int64_t number, std::int64_t points) {
                      return curves_json(index, number, points, with_documents);
                    });
  packer.add("settings", 35, with_documents ? opened : 0, settings_entry);
  packer.add_shared("layers", 30, opened, kLayerSteps, layers_json);
  packer.add("documents", 25, with_documents ? opened : 0, documents_entry);
  packer.add("trees", 100, packer.rows_in("ranked_trees"), tree_entry);
}

}  // namespace

void add_details(JsonObject& data, db::Connection& index, bool with_documents, std::size_t most_bytes) {
  // A link's key is text from a config, and so is the path of a base that is not in the index.
  if (!with_documents) index.execute("DELETE FROM lineage WHERE other IS NULL; UPDATE lineage SET name = NULL");
  ListPacker packer(index, most_bytes);
  // The lists that were cut get the room that the later ones did not need.
  for (std::size_t before = SIZE_MAX; packer.left() < before;) {
    before = packer.left();
    share_room(packer, with_documents);
  }
  for (const auto& [name, list] : packer.lists()) data.add(name, list.json());
  data.add("tree_count", std::to_string(packer.rows_in("ranked_trees")));
}

}  // namespace ckptdb::report
