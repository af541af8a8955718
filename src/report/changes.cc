#include "report/changes.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <functional>
#include <set>
#include <utility>
#include <vector>

#include "model/experiment.h"
#include "report/json_text.h"

namespace ckptdb::report {
namespace {

constexpr std::size_t kMostChanges = 100;

using Growth = std::map<std::string, double>;

// The key is empty for a run that has no value.
Growth growth_by(const History& history, const std::function<std::string(const std::string&)>& key_of) {
  Growth growth;
  for (const auto& [run, bytes] : history.growth_by_run) growth[key_of(run)] += bytes;
  std::erase_if(growth, [](const auto& one) { return one.second == 0; });
  return growth;
}

std::string change_list(const std::string& by, const Growth& growth,
                        const std::function<bool(const std::string&)>& is_gone = {}) {
  std::vector<std::pair<std::string, double>> changes(growth.begin(), growth.end());
  std::stable_sort(changes.begin(), changes.end(),
                   [](const auto& a, const auto& b) { return std::abs(a.second) > std::abs(b.second); });
  std::vector<std::string> rows;
  double rest = 0;
  for (const auto& [name, bytes] : changes) {
    if (rows.size() == kMostChanges) {
      rest += bytes;
    } else {
      rows.push_back(fmt::format(R"({{"name":{},"bytes":{},"is_gone":{}}})", name.empty() ? "null" : json_of(name),
                                 bytes, is_gone && is_gone(name)));
    }
  }
  if (changes.size() > kMostChanges) {
    rows.push_back(fmt::format(R"({{"rest":{},"bytes":{}}})", changes.size() - kMostChanges, rest));
  }
  return JsonObject().add("by", json_of(by)).add("rows", json_list(rows)).text();
}

}  // namespace

Growth growth_by_experiment(db::Connection& index, const History& history, const RootFinder& roots) {
  return growth_by(history, [&](const std::string& run) {
    db::Statement& row = index.cached("SELECT experiment FROM runs WHERE run = ?");
    std::string experiment;
    for (row.with(run); row.step();) experiment = row.text(0);
    if (!experiment.empty()) return experiment;
    const std::string_view root = roots.root_of(run);
    return std::string(model::experiment_of(run, root.empty() ? run : root));
  });
}

std::string changes_json(db::Connection& index, const History& history, const RootFinder& roots) {
  const auto is_gone = [&](const std::string& experiment) {
    return !index.cached("SELECT 1 FROM experiments WHERE experiment = ?1 UNION ALL SELECT 1 FROM runs WHERE run = ?1")
                .integer_for(experiment);
  };
  std::vector<std::string> lists = {change_list("experiment", growth_by_experiment(index, history, roots), is_gone)};
  std::set<std::string> labels;
  for (const auto& [run, bytes] : history.growth_by_run) {
    for (const auto& [label, value] : roots.labels_of(run)) labels.insert(label);
  }
  for (const std::string& label : labels) {
    const auto value_of = [&](const std::string& run) { return std::string(roots.labels_of(run)[label]); };
    lists.push_back(change_list("label:" + label, growth_by(history, value_of)));
  }
  const auto root_of = [&](const std::string& run) { return std::string(roots.root_of(run)); };
  lists.push_back(change_list("root", growth_by(history, root_of)));
  return json_list(lists);
}

}  // namespace ckptdb::report
