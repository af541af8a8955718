#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "db/connection/sqlite.h"
#include "decode/json/json.h"
#include "model/experiments/facts.h"
#include "model/experiments/linking.h"
#include "model/experiments/places.h"

// Reads from the index what the decisions in model/experiments/ need.
namespace ckptdb::db {

// Calls `take` with each scalar or list of a config, and the name that the `settings` view gives it.
void for_each_setting(json::Value config, const std::function<void(const std::string&, json::Value)>& take);

Value setting_value(json::Value value);

model::Places load_places(Connection& index);
model::Neighbours load_neighbours(Connection& index);

// Selects the columns that log_in() takes, from `_reading AS g` and `_log AS l`. The log may be NULL.
constexpr std::string_view kLogColumns = R"(
  g.id, coalesce(l.log, -1), g.path, l.name, l.kind, l.started_ms, l.ended_ms, l.not_before_ms,
  coalesce(l.modified_ms, g.modified_ms), l.purged_from, l.tracker_id, l.ending,
  coalesce(l.clues, '') || coalesce((SELECT clues FROM _reading WHERE path = g.path AND subject = 'configs'), ''))";
constexpr int kLogColumnCount = 13;

// A log without its configs and curves.
model::LogFacts log_in(const Statement& row);

class ExperimentLoader {
 public:
  explicit ExperimentLoader(Connection& index) : index_(index) {}

  model::ExperimentFacts load(const std::string& experiment);

  // Fills in the configs and curves of the log with these two numbers.
  void load_contents(std::int64_t reading_id, std::int64_t number, model::LogFacts& log);

 private:
  std::shared_ptr<const model::Settings> settings_of(std::int64_t json_id);
  std::vector<model::Config> configs_in(const std::string& folder);
  void load_saves(model::ExperimentFacts& experiment);
  void load_saved_settings(model::ExperimentFacts& experiment);

  Connection& index_;
  std::map<std::int64_t, std::shared_ptr<const model::Settings>> settings_;
};

}  // namespace ckptdb::db
