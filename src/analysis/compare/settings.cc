#include "analysis/compare/settings.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <tuple>
#include <utility>

#include "util/text.h"

namespace ckptdb::analysis {
namespace {

using Settings = std::map<std::string, db::Value>;

// Of two configs with one setting, the one nearer the experiment's own directory counts.
Settings settings_of(db::Connection& index, const std::string& experiment) {
  db::Statement& select = index.cached(R"(
    SELECT name, value FROM settings WHERE experiment = ? AND value IS NOT NULL
    ORDER BY length(document) - length(replace(document, '/', '')), document)");
  Settings settings;
  for (select.with(db::Path{experiment}); select.step();)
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

}  // namespace

void add_settings(db::Connection& index, const CompareRequest& request, SweepTable& sweep) {
  std::map<std::string, Spread> spreads;
  std::size_t with_settings = 0;
  for (const ComparedExperiment& experiment : sweep.experiments) {
    const Settings settings = settings_of(index, experiment.location);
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
    Settings settings = settings_of(index, experiment.location);
    for (const std::string& name : names) experiment.settings.push_back(std::move(settings[name]));
  }
}

}  // namespace ckptdb::analysis
