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

using Growths = std::map<std::string, Growth>;

// The key is empty for a run that has no value.
Growths growth_by(const Change& change, const std::function<std::string(const std::string&)>& key_of) {
  Growths growths;
  for (const auto& [run, growth] : change.by_run) {
    if (growth.bytes != 0) growths[key_of(run)] += growth;
  }
  return growths;
}

double sum_of(const Growths& growths) {
  double bytes = 0;
  for (const auto& [name, growth] : growths) bytes += growth.bytes;
  return bytes;
}

std::string change_list(const std::string& by, const Growths& growths, double other_bytes,
                        const std::function<bool(const std::string&)>& is_gone = {}) {
  std::vector<std::pair<std::string, Growth>> changes(growths.begin(), growths.end());
  std::erase_if(changes, [](const auto& one) { return one.second.bytes == 0; });
  std::ranges::stable_sort(changes, std::greater(), [](const auto& one) { return std::abs(one.second.bytes); });
  std::vector<std::string> rows;
  double rest = 0;
  for (const auto& [name, growth] : changes) {
    if (rows.size() == kMostChanges) {
      rest += growth.bytes;
    } else {
      rows.push_back(fmt::format(R"({{"name":{},"bytes":{},"since":{},"is_gone":{}}})",
                                 name.empty() ? "null" : json_of(name), growth.bytes, growth.since,
                                 is_gone && is_gone(name)));
    }
  }
  if (other_bytes != 0) {
    const auto larger = std::ranges::count_if(
        changes, [&](const auto& one) { return std::abs(one.second.bytes) >= std::abs(other_bytes); });
    rows.insert(rows.begin() + std::min(larger, std::ssize(rows)),
                fmt::format(R"({{"is_other":true,"bytes":{}}})", other_bytes));
  }
  if (changes.size() > kMostChanges) {
    rows.push_back(fmt::format(R"({{"rest":{},"bytes":{}}})", changes.size() - kMostChanges, rest));
  }
  return JsonObject().add("by", json_of(by)).add("rows", json_list(rows)).text();
}

std::string lists_json(db::Connection& index, const Change& change, const Growths& other_files,
                       const RootFinder& roots) {
  const auto is_gone = [&](const std::string& experiment) {
    return !index.cached("SELECT 1 FROM experiments WHERE experiment = ?1 UNION ALL SELECT 1 FROM runs WHERE run = ?1")
                .integer_for(experiment);
  };
  const double other_bytes = sum_of(other_files);
  std::vector<std::string> lists = {
      change_list("experiment", growth_by_experiment(index, change, roots), other_bytes, is_gone)};
  std::set<std::string> labels;
  for (const auto& [run, growth] : change.by_run) {
    for (const auto& [label, value] : roots.labels_of(run)) labels.insert(label);
  }
  for (const std::string& label : labels) {
    const auto value_of = [&](const std::string& run) { return std::string(roots.labels_of(run)[label]); };
    lists.push_back(change_list("label:" + label, growth_by(change, value_of), other_bytes));
  }
  Growths by_root = growth_by(change, [&](const std::string& run) { return std::string(roots.root_of(run)); });
  for (const auto& [root, growth] : other_files) by_root[root] += growth;
  lists.push_back(change_list("root", by_root, 0));
  return json_list(lists);
}

}  // namespace

Growths growth_by_experiment(db::Connection& index, const Change& change, const RootFinder& roots) {
  return growth_by(change, [&](const std::string& run) {
    db::Statement& row = index.cached("SELECT experiment FROM runs WHERE run = ?");
    std::string experiment;
    for (row.with(run); row.step();) experiment = row.text(0);
    if (!experiment.empty()) return experiment;
    const std::string_view root = roots.root_of(run);
    return std::string(model::experiment_of(run, root.empty() ? run : root));
  });
}

std::string change_json(db::Connection& index, const History& history, const RootFinder& roots) {
  if (!history.has_change()) return "null";
  const Change& change = history.change;
  const Growths other_files = change.other_files_by_root.value_or(Growths());
  return fmt::format(
      R"({{"since":{},"shortest_seconds":{},"longest_seconds":{},"bytes":{},"has_other_files":{},"checkpoints":{},"lists":{}}})",
      change.since, change.shortest_seconds, change.longest_seconds, sum_of(change.by_run) + sum_of(other_files),
      change.other_files_by_root.has_value(), change.checkpoints, lists_json(index, change, other_files, roots));
}

}  // namespace ckptdb::report
