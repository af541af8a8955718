#include "analysis/compare/compare.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <tuple>
#include <utility>

#include "db/experiments/facts.h"
#include "db/values/stored_values.h"
#include "model/words.h"
#include "util/location.h"
#include "util/text.h"
#include "util/utf8.h"
#include "util/words.h"

namespace ckptdb::analysis {
namespace {

Settings settings_of(db::Connection& index, const ComparedExperiment& experiment) {
  db::Statement& select = index.cached(fmt::format(
      "SELECT name, value FROM settings WHERE experiment = ? AND value IS NOT NULL ORDER BY {}", kNearestConfigFirst));
  Settings settings = own_settings_of_best(index, experiment);
  for (select.with(db::Path{experiment.location}); select.step();)
    settings.try_emplace(std::string(select.text(0)), select.value(1));
  return settings;
}

// One config may spell a number `1`, and another `1.0`.
db::Value in_one_spelling(const db::Value& value) {
  const auto* real = std::get_if<double>(&value);
  const bool is_whole = real != nullptr && std::abs(*real) < 0x1p53 && *real == std::floor(*real);
  return is_whole ? db::Value(static_cast<std::int64_t>(*real)) : value;
}

struct Spread {
  db::Value first;
  std::size_t count = 0;
  std::size_t like_first = 0;

  // Paths and run names differ in every experiment, and explain nothing.
  [[nodiscard]] bool is_label() const {
    return count > 2 && like_first == 1 && std::holds_alternative<std::string>(first);
  }
};

// Chooses the sweep's settings, and fills in their values for its experiments.
void add_settings(db::Connection& index, const CompareRequest& request, SweepTable& sweep) {
  std::map<std::string, Spread> spreads;
  std::size_t with_settings = 0;
  for (const ComparedExperiment& experiment : sweep.experiments) {
    const Settings settings = settings_of(index, experiment);
    if (!settings.empty()) ++with_settings;
    for (const auto& [name, value] : settings) {
      Spread& spread = spreads[name];
      if (spread.count++ == 0) spread.first = in_one_spelling(value);
      if (spread.first == in_one_spelling(value)) ++spread.like_first;
    }
  }

  std::vector<std::string>& names = sweep.setting_names;
  for (const std::string& glob : request.setting_globs) {
    for (const auto& [name, spread] : spreads) {
      if (glob_matches(glob, name) && std::ranges::find(names, name) == names.end()) names.push_back(name);
    }
  }
  if (request.setting_globs.empty()) {
    for (const auto& [name, spread] : spreads) {
      if (spread.like_first < with_settings) names.push_back(name);
    }
    std::ranges::stable_sort(names, {}, [&](const std::string& name) {
      const Spread& spread = spreads.at(name);
      return std::tuple(spread.is_label(), spread.like_first == spread.count, with_settings - spread.count);
    });
  }
  sweep.settings_left_out = names.size() - std::min(names.size(), request.most_settings);
  names.resize(names.size() - sweep.settings_left_out);

  for (ComparedExperiment& experiment : sweep.experiments) {
    Settings settings = settings_of(index, experiment);
    for (const std::string& name : names) experiment.settings.push_back(std::move(settings[name]));
  }
}

std::vector<ComparedExperiment> experiments_in(db::Connection& index, const std::vector<Scope>& scopes) {
  std::map<std::string, std::optional<std::string>> latest;
  for (const Scope& scope : scopes) {
    db::Statement select = index.prepare(fmt::format(R"(
      SELECT experiment, latest_checkpoint FROM experiments WHERE experiment IN (SELECT experiment FROM checkpoints WHERE {}))",
                                                     scope.condition("checkpoint")));
    for (select.with(scope.parameter()); select.step();) {
      latest[select.path(0)] = select.is_null(1) ? std::nullopt : std::optional(select.path(1));
    }
  }
  std::vector<ComparedExperiment> experiments;
  for (const auto& [location, checkpoint] : latest)
    experiments.push_back({.location = location, .checkpoint = checkpoint});
  std::ranges::stable_sort(experiments, natural_less, &ComparedExperiment::location);
  return experiments;
}

// How many of the experiments have each metric, in a curve or in a checkpoint.
std::map<std::string, std::size_t> metric_counts(db::Connection& index,
                                                 std::span<const ComparedExperiment> experiments) {
  db::Statement select = index.prepare(R"(
    SELECT name FROM curves WHERE experiment = ?1
    UNION SELECT name FROM metrics WHERE checkpoint_id IN (SELECT checkpoint_id FROM checkpoints WHERE experiment = ?1))");
  std::map<std::string, std::size_t> counts;
  for (const ComparedExperiment& experiment : experiments) {
    for (select.with(db::Path{experiment.location}); select.step();) ++counts[std::string(select.text(0))];
  }
  return counts;
}

void require_metric(db::Connection& index, const Goal& goal, const std::vector<ComparedExperiment>& experiments) {
  const std::map<std::string, std::size_t> counts = metric_counts(index, experiments);
  if (counts.contains(goal.metric)) return;
  constexpr std::size_t kMostNamed = 12;
  std::vector<std::string> names;
  for (const auto& [name, count] : counts) names.push_back(printable(name));
  std::string advice = did_you_mean(goal.metric, names);
  if (names.size() > kMostNamed) {
    names.resize(kMostNamed);
    names.push_back(fmt::format("and {} more", counts.size() - kMostNamed));
  }
  if (advice.empty())
    advice = names.empty() ? " They have no metrics at all." : " They have " + joined(names, ", ") + ".";
  throw Fatal(fmt::format("--best: none of these experiments has a metric '{}'.{}", printable(goal.metric), advice));
}

void rank(db::Connection& index, const Goal& goal, std::vector<ComparedExperiment>& experiments) {
  for (ComparedExperiment& experiment : experiments) find_best(index, goal, experiment);
  std::ranges::stable_sort(experiments, {}, [&](const ComparedExperiment& one) {
    return std::pair(!one.best_value, one.best_value.value_or(0) * (goal.wants_max ? -1 : 1));
  });
  if (!experiments.empty() && !experiments.front().best_value) require_metric(index, goal, experiments);
}

}  // namespace

void find_best(db::Connection& index, const Goal& goal, ComparedExperiment& experiment) {
  db::Statement& select = index.cached(fmt::format(R"(
    SELECT {0}_value AS value, {0}_step AS step, NULL AS checkpoint FROM curves
    WHERE experiment = ?1 AND name = ?2 AND {0}_value IS NOT NULL AND (?3 IS NULL OR {0}_step < ?3)
    UNION ALL
    SELECT value, step, NULL FROM curve_points
    WHERE ?3 IS NOT NULL AND experiment = ?1 AND name = ?2 AND value IS NOT NULL AND step < ?3
    UNION ALL
    SELECT m.value, c.step, iif(c.is_good, c.checkpoint, NULL) FROM checkpoints AS c CROSS JOIN metrics AS m USING (checkpoint_id)
    WHERE c.experiment = ?1 AND m.name = ?2 AND m.value IS NOT NULL AND (c.is_good OR (c.step >= ?3) IS NOT TRUE)
    ORDER BY value {1}, step NULLS LAST, checkpoint)",
                                                   goal.wants_max ? "max" : "min", goal.wants_max ? "DESC" : "ASC"));
  const db::Path location{experiment.location};
  const Amount diverged_step =
      index.cached("SELECT min(diverged_step) FROM curves WHERE experiment = ?").integer_for(location);
  experiment.checkpoint.reset();
  for (select.with(location, goal.metric, diverged_step); !experiment.checkpoint && select.step();) {
    if (!experiment.best_value)
      std::tie(experiment.best_value, experiment.best_step) = std::pair(select.real(0), select.amount(1));
    if (select.is_null(2)) continue;
    experiment.checkpoint = select.path(2);
    experiment.checkpoint_value = select.real(0);
    if (experiment.checkpoint_value == experiment.best_value) experiment.best_of = experiment.checkpoint;
  }
  select.reset();
}

Settings own_settings_of_best(db::Connection& index, const ComparedExperiment& experiment) {
  Settings settings;
  if (!experiment.best_of) return settings;
  db::Statement& row = index.cached(R"(
    SELECT name, json FROM documents WHERE run = ?2 AND checkpoint_id = (SELECT checkpoint_id FROM checkpoints WHERE checkpoint = ?1)
      AND json NOT IN (SELECT json FROM documents AS d WHERE run = ?2 AND checkpoint_id = (
        SELECT checkpoint_id FROM checkpoints JOIN experiments AS e ON e.latest_checkpoint = checkpoint WHERE e.experiment = ?3)))");
  for (row.with(db::Path{*experiment.best_of}, db::Path{parent_of(*experiment.best_of)}, db::Path{experiment.location});
       row.step();) {
    const Result<json::Document> config = json::Document::parse(row.text(1));
    if (!config || !model::names_a_config(row.text(0))) continue;
    db::for_each_setting(
        config->root(), [&](const std::string& name, json::Value value) { settings[name] = db::setting_value(value); });
  }
  return settings;
}

SweepTable compare_experiments(db::Connection& index, const CompareRequest& request) {
  SweepTable sweep{.experiments = experiments_in(index, request.scopes)};
  if (request.goal) rank(index, *request.goal, sweep.experiments);
  add_settings(index, request, sweep);
  return sweep;
}

std::optional<std::string> usual_loss(db::Connection& index, std::span<const ComparedExperiment> experiments) {
  std::optional<std::string> best;
  std::tuple<std::size_t, bool, std::ptrdiff_t> best_score{};
  for (const auto& [name, count] : metric_counts(index, experiments)) {
    const std::vector<std::string> words = words_of(name);
    const std::tuple score(count, words::kValidation.has_any(words), -std::ssize(name));
    if (!words::kLoss.has_any(words) || score <= best_score) continue;
    best = name;
    best_score = score;
  }
  return best;
}

std::vector<model::Point> points_of(db::Connection& index, const std::string& experiment, const std::string& metric) {
  std::vector<model::Point> points;
  for (const std::string_view sql :
       {"SELECT step, value, non_finite FROM curve_points WHERE experiment = ?1 AND name = ?2 ORDER BY step",
        R"(SELECT c.step, value, non_finite FROM checkpoints AS c CROSS JOIN metrics USING (checkpoint_id)
           WHERE experiment = ?1 AND name = ?2 AND c.step IS NOT NULL ORDER BY c.step)"}) {
    if (!points.empty()) break;
    db::Statement& select = index.cached(sql);
    for (select.with(db::Path{experiment}, metric); select.step();)
      points.push_back({select.integer(0), db::metric_in(select, 1)});
  }
  return points;
}

}  // namespace ckptdb::analysis
