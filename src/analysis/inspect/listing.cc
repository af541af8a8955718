#include "analysis/inspect/listing.h"

#include <fmt/core.h>

#include <algorithm>

#include "db/queries/metrics.h"
#include "util/text.h"

namespace ckptdb::analysis {
namespace {

void add_metric_columns(ViewRows& checkpoints, db::Connection& index, const std::vector<std::string>& globs) {
  std::map<std::string, std::map<std::size_t, double>> by_name;
  for (std::size_t i = 0; i < checkpoints.size(); ++i) {
    for (const auto& [name, value] : db::metrics_of(index, *checkpoints[i].amount("checkpoint_id")))
      by_name[name][i] = value;
  }
  std::vector<std::string> names;
  for (const auto& metric : by_name) {
    const auto matches = [&](const std::string& glob) { return glob_matches(glob, metric.first); };
    if (globs.empty() || std::any_of(globs.begin(), globs.end(), matches)) names.push_back(metric.first);
  }
  // Losses come first, because a narrow terminal drops the last columns.
  std::sort(names.begin(), names.end(), [](const std::string& a, const std::string& b) {
    const auto rank = [](const std::string& name) { return name == "loss" ? 0 : contains(name, "loss") ? 1 : 2; };
    return rank(a) != rank(b) ? rank(a) < rank(b) : natural_less(a, b);
  });
  for (const std::string& name : names) {
    checkpoints.columns.push_back(std::string(kMetricPrefix) + name);
    for (std::vector<db::Value>& row : checkpoints.rows) row.emplace_back();
    for (const auto& [position, value] : by_name[name]) checkpoints.rows[position].back() = value;
  }
}

}  // namespace

const db::Value& ViewRows::Row::value(std::string_view column) const {
  const auto found = std::find(owner_->columns.begin(), owner_->columns.end(), column);
  return owner_->rows[position_].at(found - owner_->columns.begin());
}

std::string ViewRows::Row::text(std::string_view column) const {
  const auto* text = std::get_if<std::string>(&value(column));
  return text != nullptr ? *text : "";
}

Amount ViewRows::Row::amount(std::string_view column) const {
  const auto* integer = std::get_if<std::int64_t>(&value(column));
  return integer != nullptr ? Amount(*integer) : std::nullopt;
}

ViewRows read_rows(db::Statement& statement) {
  ViewRows result;
  for (int i = 0; i < statement.column_count(); ++i) result.columns.push_back(statement.column_name(i));
  std::multimap<std::string, std::vector<db::Value>> sorted;
  while (statement.step()) {
    std::vector<db::Value> row;
    for (int i = 0; i < statement.column_count(); ++i) row.push_back(statement.value(i));
    // Paths are sorted component by component, so that `a/b` stays beside `a` and comes before `a-2`.
    std::string key;
    for (const std::string_view part : split(statement.text(0), '/')) {
      append_natural_key(key, part);
      key += '\0';
    }
    sorted.emplace(std::move(key), std::move(row));
  }
  for (auto& [key, row] : sorted) result.rows.push_back(std::move(row));
  return result;
}

ViewRows list_runs(db::Connection& index, const Scope& scope) {
  db::Statement select = index.prepare(fmt::format(R"(
    SELECT r.*,
           (SELECT min_param_count FROM checkpoints WHERE checkpoint = coalesce(r.latest_checkpoint,
             (SELECT checkpoint FROM checkpoints AS c WHERE c.run = r.run ORDER BY step DESC LIMIT 1))) AS min_param_count,
           incomplete, damaged, unreadable, metadata_only
    FROM runs AS r JOIN (
      SELECT run, sum(status = 'incomplete') AS incomplete, sum(status = 'damaged') AS damaged,
             sum(status = 'unreadable') AS unreadable, sum(status = 'metadata_only') AS metadata_only
      FROM checkpoints WHERE {} GROUP BY run) USING (run))",
                                                   scope.condition("run")));
  return read_rows(select.with(scope.parameter()));
}

ViewRows list_checkpoints(db::Connection& index, const Scope& scope, const std::vector<std::string>& metric_globs) {
  db::Statement select = index.prepare(fmt::format(R"(
    SELECT checkpoint, run, root, step, series, status, is_latest, owner, saved_at, save_seconds, first_seen_at,
           file_count, file_bytes, disk_bytes, storage_class, architecture, tensor_count, param_count, min_param_count,
           logical_bytes, stored_bytes, checkpoint_id
    FROM checkpoints WHERE {} = ?1)",
                                                   scope.is_run && !scope.is_checkpoint ? "run" : "checkpoint"));
  ViewRows checkpoints = read_rows(select.with(scope.parameter()));
  add_metric_columns(checkpoints, index, metric_globs);
  return checkpoints;
}

}  // namespace ckptdb::analysis
