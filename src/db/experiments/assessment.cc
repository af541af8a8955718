#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>

#include "db/experiments/experiments.h"
#include "db/writers/writer.h"
#include "util/location.h"
#include "util/utf8.h"

namespace ckptdb::db {
namespace {

// An experiment's curves share this many rows of `curve_points`, which keeps the index small.
constexpr std::size_t kShownPointsInAll = 1200;
constexpr std::size_t kFewestShownPoints = 32;
constexpr std::size_t kMostShownPoints = 256;

void store_curves(Connection& index, std::int64_t id, const model::Joined& joined) {
  using Extreme = std::optional<model::Point>;
  const auto value_of = [](const Extreme& point) {
    return point && point->is_finite() ? std::optional(point->value) : std::nullopt;
  };
  const auto step_of = [](const Extreme& point) { return point ? Amount(point->step) : std::nullopt; };
  const std::size_t shown = std::clamp(kShownPointsInAll / std::max<std::size_t>(joined.curves.size(), 1),
                                       kFewestShownPoints, kMostShownPoints);
  std::int64_t number = 0;
  for (const auto& [name, curve] : joined.curves) {
    const model::Curve::Figures figures = curve.figures();
    const auto diverged = joined.diverged_steps.find(name);
    const std::int64_t written_ms = joined.times.at(curve.stretches.back().log).modified_ms;
    index.cached("INSERT INTO _curve VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)")
        .run(id, valid_utf8(name), ++number, figures.count, curve.last().step, value_of(curve.last()),
             value_of(figures.lowest), step_of(figures.lowest), value_of(figures.highest), step_of(figures.highest),
             figures.non_finite_step, diverged != joined.diverged_steps.end() ? Amount(diverged->second) : std::nullopt,
             written_ms != 0 ? Amount(written_ms / model::kSecondMs) : std::nullopt);
    Statement& insert = index.cached("INSERT INTO _point VALUES (?1, ?2, ?3, coalesce(?5, ?4))");
    for (const model::Point& point : curve.points_to_show(shown))
      insert.run(id, number, point.step, point.value, Borrowed{non_finite_name(point.value)});
  }
}

// A metric that the save records is there already, and wins. A name has a rounded score, so a logged value that rounds
// to it stays. Such a score has -1 for its log.
void store_metrics(Connection& index, const Assessment& assessment) {
  index
      .cached(R"(
    DELETE FROM _metric WHERE checkpoint_id IN (SELECT id FROM _checkpoint WHERE experiment = ?) AND log NOT NULL)")
      .run(Path{assessment.facts.location});
  for (const model::LoggedMetric& metric : assessment.matches.metrics) {
    const model::Text non_finite = non_finite_name(metric.value);
    index.cached("INSERT OR IGNORE INTO _metric VALUES (?, ?, ?, ?, ?)")
        .run(metric.save, valid_utf8(metric.name), non_finite ? std::nullopt : std::optional(metric.value),
             Borrowed{non_finite}, metric.log);
  }
  for (const model::SaveFacts& save : assessment.facts.saves) {
    for (const model::NamedScore& score : model::scores_in_name(name_of(save.location))) {
      if (!score.is_sure) continue;
      index
          .cached(R"(
        INSERT INTO _metric VALUES (?1, ?2, ?3, NULL, -1) ON CONFLICT DO UPDATE SET value = ?3, non_finite = NULL, log = -1
        WHERE log >= 0 AND (abs(value - ?3) <= ?4) IS NOT TRUE)")
          .run(save.id, Path{score.name}, score.value, score.rounding);
    }
  }
}

}  // namespace

Assessment::Assessment(Connection& index, ExperimentLoader& loader, const std::string& experiment)
    : facts(loader.load(experiment)) {
  static const std::string select = fmt::format(R"(
    SELECT {}, k.id, weight, why, objection FROM _log_link AS k CROSS JOIN _reading AS g ON g.id = k.reading_id
    LEFT JOIN _log AS l ON l.reading_id = k.reading_id AND l.log = k.log WHERE claimed = ? ORDER BY k.path)",
                                                kLogColumns);
  std::map<std::int64_t, std::pair<std::int64_t, std::int64_t>> places;
  Statement& row = index.cached(select);
  for (row.with(Path{experiment}); row.step();) {
    constexpr int kNext = kLogColumnCount;
    logs.push_back(
        {log_in(row),
         {experiment, static_cast<unsigned>(row.integer(kNext + 1)), row.path(kNext + 2), row.path(kNext + 3)}});
    places[logs.back().log.id = row.integer(kNext)] = {row.integer(0), row.integer(1)};
  }
  joined = model::join_logs(facts, logs, [&](model::LogFacts& log) {
    loader.load_contents(places[log.id].first, places[log.id].second, log);
  });
  if (!joined.curves.empty()) matches = model::match_saves(facts, joined);
  progress = model::progress_of(facts, joined);
}

void store_assessment(Connection& index, std::int64_t experiment_id, const Assessment& assessment) {
  const std::string& experiment = assessment.facts.location;
  for (const model::ClaimedLog& one : assessment.logs) {
    const std::string evidence =
        one.is_linked ? one.claim.why
                      : fmt::format("It seems to be of {}, but is not linked. {}", experiment, one.why_not);
    index.cached("UPDATE _log_link SET experiment = iif(?, claimed, NULL), evidence = ? WHERE id = ?")
        .run(one.is_linked, escape_bytes(evidence), one.log.id);
  }
  for (const std::vector<model::Config>* configs : {&assessment.facts.own, &assessment.joined.configs}) {
    for (const model::Config& config : *configs) {
      const std::string_view name =
          is_within(config.location, experiment) ? relative_to(config.location, experiment) : config.location;
      index.cached("INSERT OR IGNORE INTO _config VALUES (?, ?, ?)").run(experiment_id, Path{name}, config.id);
    }
  }
  store_curves(index, experiment_id, assessment.joined);
  store_metrics(index, assessment);
  const model::Progress& progress = assessment.progress;
  if (progress.active_until || progress.outcome)
    index.cached("UPDATE _experiment SET active_until = ?, outcome = ? WHERE id = ?")
        .run(progress.active_until, Borrowed{progress.outcome}, experiment_id);
}

}  // namespace ckptdb::db
