#include "db/experiments/facts.h"

#include <algorithm>
#include <set>
#include <tuple>
#include <unordered_map>

#include "decode/json/canonical.h"
#include "model/experiments/names.h"
#include "model/frameworks.h"
#include "util/location.h"
#include "util/text.h"

namespace ckptdb::db {
namespace {

using model::LogKind;

// A nested object with a longer name is given whole, so that flattened names stay small.
constexpr std::size_t kLongestSettingName = 256;
constexpr std::size_t kMostSavedSettings = 8;
constexpr std::size_t kMostCachedSettings = 1024;

void flatten(const std::string& prefix, json::Value object,
             const std::function<void(const std::string&, json::Value)>& take) {
  for (const auto& [key, value] : object.members()) {
    const std::string name = prefix + std::string(key);
    value.type() == json::Type::object&& name.size() < kLongestSettingName ? flatten(name + '/', value, take)
                                                                           : take(name, value);
  }
}

}  // namespace

void for_each_setting(json::Value config, const std::function<void(const std::string&, json::Value)>& take) {
  flatten("", config, take);
}

Value setting_value(json::Value value) {
  if (const auto truth = value.boolean()) return std::int64_t{*truth ? 1 : 0};
  if (const auto integer = value.integer()) return *integer;
  if (const auto text = value.string()) return std::string(*text);
  if (auto digits = value.unusual_number()) return std::move(*digits);  // A REAL would round a 64-bit seed.
  if (const auto real = value.number()) return *real;
  return value.type() == json::Type::null ? Value() : json::to_canonical(value);
}

model::Places load_places(Connection& index) {
  model::Places places;
  for (Statement run = index.prepare("SELECT path FROM _run"); run.step();) places.runs.insert(run.path(0));
  Statement config = index.prepare(R"(
    SELECT path, name GLOB ?1 || '/*' FROM _reading AS g CROSS JOIN _config_file ON reading_id = g.id WHERE subject = 'configs')");
  for (config.with(model::kHydraDirectory); config.step();) {
    model::Places::Holds& holds = places.folders[config.path(0)];
    holds.configs = true;
    holds.marks_a_job |= config.integer(1) != 0;
  }
  Statement log = index.prepare("SELECT path, kind, name FROM _reading AS g CROSS JOIN _log ON reading_id = g.id");
  while (log.step()) {
    model::Places::Holds& holds = places.folders[log.path(0)];
    const auto kind = static_cast<LogKind>(log.integer(1));
    const bool is_table = model::is_table(kind);
    const bool is_one_of_many =
        is_table ? !model::telling_stem(log.text(2)).empty() : kind == LogKind::mlflow && !log.text(2).empty();
    (kind == LogKind::trainer ? holds.trainer_state : is_one_of_many ? holds.other_logs : holds.logs) = true;
    holds.marks_a_job |= kind == LogKind::wandb || (kind == LogKind::mlflow && !is_one_of_many);
  }
  places.finish();
  return places;
}

model::Neighbours load_neighbours(Connection& index) {
  std::map<std::string, model::Neighbours::Outline, std::less<>> experiments;
  Statement row = index.prepare("SELECT path, first_saved_at * 1000, last_saved_at * 1000 FROM _experiment");
  while (row.step()) experiments[row.path(0)] = {row.integer(1), row.integer(2)};
  return model::Neighbours(std::move(experiments));
}

model::LogFacts log_in(const Statement& row) {
  model::LogFacts log{.location = row.path(2),
                      .folder = row.path(2),
                      .modified_ms = row.integer(8),
                      .clues = std::string(row.text(12))};
  if (!row.text(3).empty()) log.location = child_of(log.folder, row.path(3));
  if (!row.is_null(4)) log.kind = static_cast<LogKind>(row.integer(4));
  log.head = {.started_ms = row.integer(5),
              .ended_ms = row.integer(6),
              .not_before_ms = row.integer(7),
              .purged_from = row.amount(9),
              .run_id = std::string(row.text(10)),
              .ending = static_cast<model::Ending>(row.integer(11))};
  return log;
}

std::shared_ptr<const model::Settings> ExperimentLoader::settings_of(std::int64_t json_id) {
  if (const auto known = settings_.find(json_id); known != settings_.end()) return known->second;
  auto settings = std::make_shared<model::Settings>();
  Statement& select_json = index_.cached("SELECT json FROM _json WHERE id = ?");
  for (select_json.with(json_id); select_json.step();) {
    const Result<json::Document> config = json::Document::parse(select_json.text(0));
    if (!config) continue;
    for_each_setting(config->root(), [&](const std::string& name, json::Value value) {
      if (const auto truth = value.boolean()) settings->emplace(name, *truth ? 1.0 : 0.0);
      if (const auto number = value.number()) settings->emplace(name, *number);
      const std::string text(value.string().value_or(""));
      if (value.string()) settings->emplace(name, text);
      if (!text.empty() && model::may_name_its_run(name)) settings->namings.emplace_back(name, text);
    });
  }
  if (settings_.size() == kMostCachedSettings) settings_.clear();
  return settings_[json_id] = settings;
}

std::vector<model::Config> ExperimentLoader::configs_in(const std::string& folder) {
  std::vector<model::Config> configs;
  Statement& row = index_.cached(R"(
    SELECT name, json_id, modified_ms FROM _reading AS g CROSS JOIN _config_file ON reading_id = g.id
    WHERE path = ? AND subject = 'configs')");
  for (row.with(Path{folder}); row.step();)
    configs.push_back({child_of(folder, row.path(0)), row.integer(1), settings_of(row.integer(1)), row.integer(2)});
  return configs;
}

// An item's time is finer than `saved_at`, but a copy does not keep it.
void ExperimentLoader::load_saves(model::ExperimentFacts& experiment) {
  Statement& row = index_.cached(R"(
    SELECT id, path, series, step, step_is_certain, step_unit, epoch_in_name, global_step, epoch, updates, framework,
           min(coalesce(saved_at, first_seen_at) * 1000 + 999, coalesce(first_item_ns / 1000000, 1 << 62))
    FROM _checkpoint WHERE experiment = ?)");
  std::set<std::string> runs;
  for (row.with(Path{experiment.location}); row.step();) {
    const std::string location = row.path(1);
    const std::string_view run = parent_of(location);
    if (location != experiment.location) runs.emplace(run);
    experiment.saves.push_back({.id = row.integer(0),
                                .location = location,
                                .series = child_of(run, row.text(2)),
                                .step = row.amount(3),
                                .step_is_certain = row.integer(4) != 0,
                                .step_unit = model::step_unit_named(row.text(5)),
                                .epoch_in_name = row.amount(6),
                                .counters = {row.amount(7), row.real(8), row.amount(9)},
                                .framework = std::string(row.text(10)),
                                .time_ms = std::clamp<std::int64_t>(row.integer(11), 0, std::int64_t{1} << 48)});
  }
  std::ranges::sort(experiment.saves, {},
                    [](const model::SaveFacts& one) { return std::tie(one.time_ms, one.step, one.location); });
  experiment.runs.assign(runs.begin(), runs.end());
  std::unordered_map<std::int64_t, model::SaveFacts*> by_id;
  for (model::SaveFacts& save : experiment.saves) by_id.emplace(save.id, &save);
  Statement& score = index_.cached(R"(
    SELECT c.id, name, value FROM _checkpoint AS c CROSS JOIN _metric ON checkpoint_id = c.id
    WHERE experiment = ? AND log IS NULL AND value NOT NULL)");
  for (score.with(Path{experiment.location}); score.step();)
    by_id.at(score.integer(0))->scores.emplace(score.text(1), score.real(2).value_or(0));
}

void ExperimentLoader::load_saved_settings(model::ExperimentFacts& experiment) {
  Statement& row = index_.cached(R"(
    SELECT c.path, d.name, d.json_id FROM _checkpoint AS c CROSS JOIN _document AS d ON d.run_id = c.run_id AND d.checkpoint_id = c.id
    WHERE c.experiment = ? ORDER BY c.global_step DESC, c.saved_at DESC, c.path DESC, d.name)");
  for (row.with(Path{experiment.location}); row.step();) {
    const std::int64_t id = row.integer(2);
    if (row.text(1) == model::kTrainerState && !experiment.trainer_state) experiment.trainer_state = settings_of(id);
    if (experiment.saved.size() < kMostSavedSettings &&
        std::ranges::count(experiment.saved, id, &model::Config::id) == 0 && model::names_a_config(row.text(1)))
      experiment.saved.push_back({child_of(row.path(0), row.path(1)), id, settings_of(id)});
  }
}

model::ExperimentFacts ExperimentLoader::load(const std::string& experiment) {
  model::ExperimentFacts facts{experiment};
  load_saves(facts);
  load_saved_settings(facts);
  facts.may_stop_early =
      facts.saves.back().framework == model::kLightning &&
      index_.cached("SELECT 1 FROM leaves WHERE checkpoint_id = ? AND role != 'param' AND instr(path, ?)")
          .integer_for(facts.saves.back().id, model::kEarlyStopping);
  std::set<std::string> folders = {experiment};
  for (const std::string& run : facts.runs) {
    for (std::string_view folder = run; folder.size() > experiment.size(); folder = parent_of(folder))
      folders.emplace(folder);
  }
  for (const std::string& folder : folders) {
    for (model::Config& config : configs_in(folder)) {
      // A later job that saved nothing may have overwritten the config.
      const auto differs = [&](const model::Config& saved) {
        return !model::difference_between(*saved.settings, *config.settings, true).empty();
      };
      const bool is_later = config.modified_ms > facts.saves.back().time_ms + model::kSkewMs;
      if (!is_later || std::ranges::none_of(facts.saved, differs)) facts.own.push_back(std::move(config));
    }
  }
  return facts;
}

void ExperimentLoader::load_contents(std::int64_t reading_id, std::int64_t number, model::LogFacts& log) {
  // A tracker's database serves a whole project, and one folder of tables may serve many runs.
  const bool is_table = model::is_table(log.kind);
  const std::string stem = is_table ? model::telling_stem(name_of(log.location)) : "";
  log.configs = log.is_tracker() ? std::vector<model::Config>() : configs_in(log.folder);
  if (!stem.empty() && !log.configs.empty() &&
      index_.cached("SELECT 1 FROM _log WHERE reading_id = ? AND log > 0").integer_for(reading_id)) {
    std::erase_if(log.configs,
                  [&](const model::Config& config) { return model::telling_stem(name_of(config.location)) != stem; });
  }
  Statement& row = index_.cached(R"(
    SELECT curves, json_id FROM _log AS l LEFT JOIN _config_file AS f ON f.reading_id = l.reading_id AND f.name = l.name
    WHERE l.reading_id = ? AND log = ?)");
  for (row.with(reading_id, number); row.step();) {
    log.curves = model::unpack(row.text(0), log.id);
    const std::string location = log.location == log.folder ? child_of(log.folder, "params") : log.location;
    if (!row.is_null(1)) log.configs.push_back({location, row.integer(1), settings_of(row.integer(1))});
  }
}

}  // namespace ckptdb::db
