#include "db/queries/checkpoints.h"

#include <fmt/format.h>

#include "model/words.h"
#include "util/text.h"

namespace ckptdb::db {
namespace {

std::vector<ItemFacts> item_facts_of(Connection& index, std::int64_t checkpoint_id) {
  std::vector<ItemFacts> items;
  Statement& select = index.cached(R"(
    SELECT item_id, iif(item = checkpoint, '', name), format, structure FROM items WHERE checkpoint_id = ? ORDER BY item)");
  Statement& roles = index.cached(
      "SELECT role, tensor_count, logical_bytes FROM _role_size WHERE checkpoint_id = (SELECT checkpoint_id FROM _item "
      "WHERE id = ?1) AND item_id = ?1 AND tensor_count > 0");
  for (select.with(checkpoint_id); select.step();) {
    items.push_back({std::string(select.text(1)), select.optional_text(2), select.optional_text(3), {}});
    for (roles.with(select.integer(0)); roles.step();) {
      items.back().roles.emplace(roles.text(0), RoleFacts{roles.integer(1), roles.amount(2)});
    }
  }
  return items;
}

}  // namespace

std::vector<CheckpointSummary> load_checkpoint_summaries(Connection& index,
                                                         const std::optional<std::string>& location) {
  Statement select = index.prepare(fmt::format(R"(
    SELECT c.id, c.path, c.series, c.step, c.status, c.is_latest, coalesce(c.saved_at, c.first_seen_at), c.file_bytes,
           c.fingerprint, c.epoch_in_name, c.global_step, c.resume_place, v.owner, v.experiment, c.updates, c.epoch
    FROM _checkpoint AS c JOIN _run AS r ON r.id = c.run_id CROSS JOIN checkpoints AS v ON v.checkpoint_id = c.id
    WHERE c.run_id IN (SELECT run_id FROM _checkpoint WHERE {})
    ORDER BY r.path, c.series, c.epoch_in_name, c.step, c.saved_at, c.path)",
                                               location ? within("path") : "TRUE"));
  if (location) select.with(Path{*location});
  std::vector<CheckpointSummary> checkpoints;
  while (select.step()) {
    checkpoints.push_back({select.integer(0), select.path(1), std::string(select.text(2)), select.amount(3),
                           status_named(select.text(4)), select.integer(5) != 0, select.integer(6), select.integer(7),
                           select.amount(8), select.amount(9), select.amount(10), select.amount(11),
                           select.optional_text(12), select.path(13), select.amount(14), select.real(15)});
  }
  return checkpoints;
}

StepFacts step_facts_of(Connection& index, std::int64_t checkpoint_id) {
  StepFacts facts;
  Statement& row = index.cached(R"(
    SELECT v.is_good, v.step_is_certain, c.is_read_only, c.has_whole_item, c.framework, c.architecture, c.extra_files,
           (SELECT has_unread_logs FROM _experiment WHERE path = v.experiment),
           v.non_finite_count NOT NULL, c.has_optimizer, v.scrubbed_at NOT NULL, c.step_is_certain OR coalesce(c.global_step, c.epoch) NOT NULL,
           c.archive NOT NULL
    FROM checkpoints AS v JOIN _checkpoint AS c ON c.id = v.checkpoint_id WHERE v.checkpoint_id = ?)");
  for (row.with(checkpoint_id); row.step();) {
    facts.is_good = row.integer(0) != 0;
    facts.step_is_certain = row.integer(1) != 0;
    facts.is_read_only = row.integer(2) != 0;
    facts.has_whole_item = row.integer(3) != 0;
    facts.framework = row.optional_text(4);
    facts.architecture = row.optional_text(5);
    facts.has_unread_logs = row.integer(7) != 0;
    facts.has_checked_values = row.integer(8) != 0;
    facts.has_optimizer = row.integer(9) != 0;
    facts.is_scrubbed = row.integer(10) != 0;
    facts.shows_own_step = row.integer(11) != 0;
    facts.is_in_archive = row.integer(12) != 0;
    if (row.is_null(6)) continue;
    facts.extra_files.emplace();
    for (const std::string_view path : split(row.text(6), '\n')) {
      if (!path.empty()) facts.extra_files->emplace_back(path);
    }
  }
  Statement& problems = index.cached("SELECT severity, code FROM _problem WHERE checkpoint_id = ?");
  for (problems.with(checkpoint_id); problems.step();) {
    facts.has_error |= problems.text(0) == "error";
    facts.lacks_tree_metadata |= problems.text(1) == "no_tree_metadata";
  }
  Statement& metrics = index.cached("SELECT name FROM _metric WHERE checkpoint_id = ? AND non_finite IS NOT NULL");
  for (metrics.with(checkpoint_id); metrics.step();) {
    if (words::kLoss.has_word_of(metrics.text(0))) facts.non_finite_losses.emplace(metrics.text(0));
  }
  facts.items = item_facts_of(index, checkpoint_id);
  return facts;
}

std::vector<SizedItem> optimizer_items_of(Connection& index, std::int64_t checkpoint_id) {
  Statement& select = index.cached(R"(
    SELECT i.path, coalesce(i.file_bytes, 0) FROM _item AS i CROSS JOIN _role_size AS s ON (s.checkpoint_id, s.item_id) = (i.checkpoint_id, i.id)
    WHERE i.checkpoint_id = ? AND s.tensor_count > 0 GROUP BY i.id
    HAVING max(role = 'optimizer') AND min(role IN ('optimizer', 'counter', 'rng')) ORDER BY i.path)");
  std::vector<SizedItem> items;
  for (select.with(checkpoint_id); select.step();) items.push_back({select.path(0), select.integer(1)});
  return items;
}

std::vector<Pointer> load_pointers(Connection& index) {
  Statement row = index.prepare(R"(
    SELECT p.source, p.kind, p.source_id, p.target_id, p.experiment IS r.experiment
    FROM _pointer AS p JOIN _checkpoint AS c ON c.id = p.target_id JOIN _run AS r ON r.id = c.run_id ORDER BY p.kind, p.source DESC)");
  std::vector<Pointer> pointers;
  while (row.step())
    pointers.push_back({row.path(0), static_cast<model::MentionKind>(row.integer(1)), row.amount(2), row.integer(3),
                        row.integer(4) != 0});
  return pointers;
}

std::map<std::string, double> own_metrics_of(Connection& index, std::int64_t checkpoint_id) {
  std::map<std::string, double> metrics;
  Statement& select =
      index.cached("SELECT name, value, non_finite FROM _metric WHERE checkpoint_id = ? AND log IS NULL");
  for (select.with(checkpoint_id); select.step();) metrics.emplace(select.text(0), metric_in(select, 1));
  return metrics;
}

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
