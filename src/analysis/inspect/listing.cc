#include "analysis/inspect/listing.h"

#include <fmt/format.h>

#include <algorithm>

#include "db/queries/checkpoints.h"
#include "model/words.h"
#include "util/text.h"

namespace ckptdb::analysis {
namespace {

constexpr std::string_view kStatusCounts = R"(
  sum(status = 'incomplete') AS incomplete, sum(status = 'damaged') AS damaged,
  sum(status = 'unreadable') AS unreadable, sum(status = 'metadata_only') AS metadata_only)";

// Each row gets the metrics of the checkpoint that it names in `column`.
void add_metric_columns(ViewRows& rows, std::string_view column, db::Connection& index,
                        const std::vector<std::string>& globs) {
  if (globs.empty()) return;
  std::map<std::string, std::map<std::size_t, double>> by_name;
  db::Statement& id_of = index.cached("SELECT checkpoint_id FROM checkpoints WHERE checkpoint = ?");
  for (std::size_t i = 0; i < rows.size(); ++i) {
    const Amount id = id_of.integer_for(rows[i].text(column));
    if (!id) continue;
    for (const auto& [name, value] : db::metrics_of(index, *id)) by_name[name][i] = value;
  }
  std::vector<std::string> names;
  for (const auto& metric : by_name) {
    const auto matches = [&](const std::string& glob) { return glob_matches(glob, metric.first); };
    if (std::any_of(globs.begin(), globs.end(), matches)) names.push_back(metric.first);
  }
  // Losses come first, because a narrow terminal drops the last columns.
  std::sort(names.begin(), names.end(), [](const std::string& a, const std::string& b) {
    const auto rank = [](const std::string& name) {
      return words::kLoss.has(name) ? 0 : words::kLoss.has_word_of(name) ? 1 : 2;
    };
    return rank(a) != rank(b) ? rank(a) < rank(b) : natural_less(a, b);
  });
  for (const std::string& name : names) {
    rows.columns.push_back(std::string(kMetricPrefix) + name);
    for (std::vector<db::Value>& row : rows.rows) row.emplace_back();
    for (const auto& [position, value] : by_name[name]) rows.rows[position].back() = value;
  }
}

}  // namespace

const db::Value& ViewRows::Row::value(std::string_view column) const {
  const auto found = std::find(owner_->columns.begin(), owner_->columns.end(), column);
  return owner_->rows[position_].at(found - owner_->columns.begin());
}

bool ViewRows::Row::has(std::string_view column) const { return std::ranges::count(owner_->columns, column) > 0; }

std::string ViewRows::Row::text(std::string_view column) const {
  const auto* text = std::get_if<std::string>(&value(column));
  return text != nullptr ? *text : "";
}

Amount ViewRows::Row::amount(std::string_view column) const {
  const auto* integer = std::get_if<std::int64_t>(&value(column));
  return integer != nullptr ? Amount(*integer) : std::nullopt;
}

std::string natural_path_key(std::string_view path) {
  std::string key;
  for (const std::string_view part : split(path, '/')) {
    append_natural_key(key, part);
    key += '\0';
  }
  key.shrink_to_fit();
  return key;
}

ViewRows read_rows(db::Statement& statement) {
  ViewRows result;
  for (int i = 0; i < statement.column_count(); ++i) result.columns.push_back(statement.column_name(i));
  std::multimap<std::string, std::vector<db::Value>> sorted;
  while (statement.step()) {
    std::vector<db::Value> row;
    for (int i = 0; i < statement.column_count(); ++i) row.push_back(statement.value(i));
    sorted.emplace(natural_path_key(statement.text(0)), std::move(row));
  }
  for (auto& [key, row] : sorted) result.rows.push_back(std::move(row));
  return result;
}

ViewRows list_runs(db::Connection& index, const Scope& scope, const std::vector<std::string>& metric_globs) {
  db::Statement select =
      index.prepare(fmt::format(R"(
    WITH stepped AS MATERIALIZED (SELECT run, experiment FROM runs WHERE {0} AND first_step NOT NULL),
    homes AS MATERIALIZED (
      SELECT place, min(run) AS home
      FROM (SELECT run AS place, run FROM stepped UNION SELECT experiment, run FROM stepped)
      GROUP BY place HAVING count(*) = 1 OR min(run) = place),
    totals AS (
      SELECT coalesce(home, run) AS run, count(*) AS checkpoint_count, CAST(total(file_bytes) AS INTEGER) AS file_bytes,
             max(saved_at) AS last_saved_at, {1}
      FROM checkpoints LEFT JOIN homes ON place = checkpoint AND step_is_certain IS NOT 1
      WHERE {2} GROUP BY 1)
    SELECT run, root, name, owner, t.checkpoint_count, t.file_bytes, first_step, t.last_saved_at, latest_checkpoint,
           latest_step, param_count, architecture,
           coalesce(param_count, (SELECT min_param_count FROM checkpoints WHERE checkpoint = coalesce(r.latest_checkpoint,
             (SELECT checkpoint FROM checkpoints AS c WHERE c.run = r.run ORDER BY step DESC LIMIT 1)))) AS min_param_count,
           incomplete, damaged, unreadable, metadata_only, experiment, last_good_checkpoint,
           (SELECT state FROM experiments WHERE experiment = r.experiment) AS state
    FROM runs AS r JOIN totals AS t USING (run) WHERE {0})",
                                scope.condition("run"), kStatusCounts, scope.condition("checkpoint")));
  ViewRows runs = read_rows(select.with(scope.parameter()));
  add_metric_columns(runs, "latest_checkpoint", index, metric_globs);
  return runs;
}

ViewRows list_series(db::Connection& index, std::string_view run, const std::vector<std::string>& metric_globs) {
  db::Statement& select = index.cached(fmt::format(R"(
    SELECT series, count(*) AS checkpoint_count, CAST(total(file_bytes) AS INTEGER) AS file_bytes,
           max(saved_at) AS last_saved_at, max(iif(is_latest, checkpoint, NULL)) AS latest_checkpoint,
           max(iif(is_latest, step, NULL)) AS latest_step, max(iif(is_latest, param_count, NULL)) AS param_count,
           max(iif(is_latest, min_param_count, NULL)) AS min_param_count, {}
    FROM checkpoints WHERE run = ? AND step NOT NULL GROUP BY series)",
                                                   kStatusCounts));
  ViewRows series = read_rows(select.with(run));
  add_metric_columns(series, "latest_checkpoint", index, metric_globs);
  return series;
}

ViewRows list_checkpoints(db::Connection& index, const Scope& scope, std::string_view run,
                          const std::vector<std::string>& metric_globs) {
  db::Statement select = index.prepare(R"(
    SELECT checkpoint, run, root, step, series, status, is_latest, owner, saved_at, save_seconds, first_seen_at,
           file_count, file_bytes, disk_bytes, storage_class, architecture, tensor_count, param_count, min_param_count,
           logical_bytes, stored_bytes, checkpoint_id, step_is_certain, framework, experiment, is_good, not_good_because,
           scrubbed_at, weights_digest, non_finite_count, global_step, epoch, step_unit, has_optimizer, archive
    FROM checkpoints
    WHERE checkpoint_id IN (SELECT checkpoint_id FROM checkpoints WHERE checkpoint = ?1
                            UNION ALL SELECT checkpoint_id FROM checkpoints WHERE run = ?2))");
  ViewRows checkpoints = read_rows(select.with(scope.parameter(), db::Path{run}));
  // A final model sorts before the steps inside it, and was saved after them.
  if (scope.is_checkpoint && checkpoints.size() > 1)
    std::ranges::rotate(checkpoints.rows, checkpoints.rows.begin() + 1);
  add_metric_columns(checkpoints, "checkpoint", index, metric_globs);
  return checkpoints;
}

std::string run_or_experiment(db::Connection& index, const std::string& run) {
  db::Statement& select = index.cached(R"(
    SELECT experiment FROM runs AS r JOIN experiments AS e USING (experiment)
    WHERE run = ? AND r.checkpoint_count = e.checkpoint_count)");
  std::string name = select.with(db::Path{run}).step() ? select.path(0) : run;
  select.reset();
  return name;
}

}  // namespace ckptdb::analysis
