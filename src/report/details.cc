#include "report/details.h"

#include <algorithm>
#include <functional>
#include <string>
#include <vector>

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
constexpr std::size_t kMetricColumns = 3;

// How many rows, points or steps each experiment gets depends on the room that there is for all of them.
struct Allowance {
  std::string_view sizes_sql;  // How many each experiment has.
  std::int64_t packed_bytes;   // About what one takes in the file.
  std::int64_t fewest;
  std::int64_t most;
};

constexpr Allowance kCheckpointRows{"SELECT count(*) FROM listed GROUP BY number", 40, 12, 25'000};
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

std::vector<std::string> metric_columns(db::Connection& index, std::int64_t number) {
  db::Statement& select = index.cached(
      "SELECT DISTINCT m.name FROM listed AS l CROSS JOIN metrics AS m USING (checkpoint_id) WHERE l.number = ?");
  std::vector<std::string> names;
  for (select.with(number); select.step();) names.emplace_back(select.text(0));
  std::sort(names.begin(), names.end(), is_more_telling);
  names.resize(std::min(names.size(), kMetricColumns));
  return names;
}

std::string checkpoints_entry(db::Connection& index, std::int64_t number, std::int64_t most_rows) {
  db::Statement& checkpoints = index.cached(R"(
    SELECT l.name, l.series, CAST(l.step AS TEXT) AS step, l.status, l.is_good, c.not_good_because, l.saved_at,
           c.save_seconds, c.file_count, l.file_bytes AS bytes, l.is_lower_bound,
           l.checkpoint_id IN (SELECT checkpoint_id FROM reclaimable WHERE is_whole) AS is_reclaimable,
           (SELECT coalesce(value, non_finite) FROM metrics WHERE checkpoint_id = l.checkpoint_id AND name = ?3) AS metric_0,
           (SELECT coalesce(value, non_finite) FROM metrics WHERE checkpoint_id = l.checkpoint_id AND name = ?4) AS metric_1,
           (SELECT coalesce(value, non_finite) FROM metrics WHERE checkpoint_id = l.checkpoint_id AND name = ?5) AS metric_2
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
  checkpoints.with(number, most_rows, std::nullopt, std::nullopt, std::nullopt);
  std::vector<std::string> names;
  for (const std::string& name : metric_columns(index, number)) {
    checkpoints.bind(static_cast<int>(3 + names.size()), name);
    names.push_back(json_of(name));
  }
  return JsonObject()
      .add("checkpoints", json_table(checkpoints))
      .add("metric_names", json_list(names))
      .add("models", json_table(models.with(number)))
      .add("items", json_table(items.with(number, kMostItems)))
      .text();
}

std::string settings_entry(db::Connection& index, std::int64_t number) {
  db::Statement& settings = index.cached(R"(
    SELECT document, name, count(*) OVER () AS total,
           CASE WHEN typeof(value) = 'real' AND abs(value) < 1e999 THEN value
                WHEN length(value) > ?3 THEN substr(value, 1, ?3) || '…' ELSE CAST(value AS TEXT) END AS value
    FROM ranked_experiments CROSS JOIN settings USING (experiment) WHERE number = ?1 ORDER BY name, document LIMIT ?2)");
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

  ListPacker(JsonObject& data, db::Connection& index, std::size_t bytes) : data_(data), index_(index), left_(bytes) {}

  // Each of these returns how many fitted.
  std::int64_t add(std::string_view name, std::size_t percent, std::int64_t count, const Entry& entry) {
    const PackedList list = pack_list(left_ * percent / 100, count, [&](std::int64_t i) { return entry(index_, i); });
    left_ -= std::min(left_, list.json.size());
    data_.add(name, list.json);
    return list.count;
  }

  std::int64_t add_rows(const std::string& name, std::size_t percent, const Entry& entry) {
    const std::int64_t rows = rows_in("ranked_" + name);
    return std::min(rows, kRowsPerEntry * add(name, percent, (rows + kRowsPerEntry - 1) / kRowsPerEntry, entry));
  }

  std::int64_t add_shared(std::string_view name, std::size_t percent, std::int64_t count, const Allowance& allowance,
                          const LimitedEntry& entry) {
    std::vector<std::int64_t> sizes;
    for (db::Statement select = index_.prepare(allowance.sizes_sql); select.step();) sizes.push_back(select.integer(0));
    const auto room = static_cast<std::int64_t>(left_ * percent / 100) / allowance.packed_bytes;
    const std::int64_t each = std::clamp(fair_share(std::move(sizes), room), allowance.fewest, allowance.most);
    return add(name, percent, count, [&](db::Connection& index, std::int64_t i) { return entry(index, i, each); });
  }

  std::int64_t rows_in(const std::string& table) {
    return index_.prepare("SELECT count(*) FROM " + table).integer_for().value_or(0);
  }

 private:
  JsonObject& data_;
  db::Connection& index_;
  std::size_t left_;
};

}  // namespace

void add_details(JsonObject& data, db::Connection& index, bool with_documents, std::size_t most_bytes) {
  ListPacker packer(data, index, most_bytes);
  packer.add_rows("findings", 15, findings_entry);
  const std::int64_t experiments = packer.add_rows("experiments", 45, experiments_entry);
  packer.add_rows("folders", 15, folders_entry);
  packer.add_rows("paths", 10, paths_entry);
  const std::int64_t opened = packer.add_shared("checkpoints", 50, experiments, kCheckpointRows, checkpoints_entry);
  packer.add_shared("curves", 55, opened, kCurvePoints, curves_json);
  packer.add("settings", 35, with_documents ? opened : 0, settings_entry);
  packer.add_shared("layers", 30, opened, kLayerSteps, layers_json);
  packer.add("documents", 25, with_documents ? opened : 0, documents_entry);
  const std::int64_t trees = packer.rows_in("ranked_trees");
  data.add("tree_count", std::to_string(trees));
  packer.add("trees", 100, trees, tree_entry);
}

}  // namespace ckptdb::report
