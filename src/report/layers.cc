#include "report/layers.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <vector>

#include "report/json_text.h"
#include "util/text.h"

namespace ckptdb::report {
namespace {

constexpr std::size_t kMostMaps = 4;
constexpr std::size_t kMostLayers = 160;

struct ScrubbedStep {
  std::int64_t checkpoint_id;
  std::int64_t step;
  bool is_finite;
};

struct LayerSum {
  long double squares = 0;
  long double elements = 0;
  bool is_finite = true;

  [[nodiscard]] std::string json() const {
    if (!is_finite) return "\"nan\"";
    return elements > 0 ? fmt::format("{:.4g}", static_cast<double>(std::sqrt(squares / elements))) : "null";
  }
};

// Spreads the steps evenly, and adds those on each side of the first change from finite to not finite.
std::vector<ScrubbedStep> chosen_steps(const std::vector<ScrubbedStep>& steps, std::size_t most) {
  const std::size_t stride = (steps.size() + most - 1) / most;
  const std::size_t first_bad =
      std::find_if(steps.begin(), steps.end(), [](const ScrubbedStep& one) { return !one.is_finite; }) - steps.begin();
  std::vector<ScrubbedStep> chosen;
  for (std::size_t i = 0; i < steps.size(); ++i) {
    if (i % stride == 0 || i + 1 == steps.size() || i == first_bad || i + 1 == first_bad) chosen.push_back(steps[i]);
  }
  return chosen;
}

// `encoder/block_3` for a weight in a layer. Any other counts with its module, such as `embed`.
std::string layer_name(std::string_view pattern, Amount layer) {
  if (layer) return fmt::format("{}{}", pattern.substr(0, pattern.find('*')), *layer);
  return std::string(pattern.substr(0, pattern.rfind('/')));
}

std::map<std::string, std::vector<LayerSum>> sums_by_layer(db::Connection& index,
                                                           const std::vector<ScrubbedStep>& steps) {
  db::Statement& select = index.cached(R"(
    SELECT coalesce(pattern, path), layer, rms, elements, nan_count + inf_count FROM tensor_values
    WHERE checkpoint_id = ? AND role = 'param' AND nan_count IS NOT NULL)");
  std::map<std::string, std::vector<LayerSum>> layers;
  for (std::size_t i = 0; i < steps.size(); ++i) {
    for (select.with(steps[i].checkpoint_id); select.step();) {
      LayerSum& sum = layers.try_emplace(layer_name(select.text(0), select.amount(1)), steps.size()).first->second[i];
      sum.is_finite &= select.integer(4) == 0;
      if (select.is_null(2)) continue;
      const long double rms = *select.real(2);
      sum.squares += rms * rms * select.integer(3);
      sum.elements += select.integer(3);
    }
  }
  return layers;
}

// Returns nothing if the series has no weights.
std::string map_json(db::Connection& index, const std::string& series, const std::vector<ScrubbedStep>& all,
                     std::size_t most_steps) {
  const std::vector<ScrubbedStep> steps = chosen_steps(all, most_steps);
  const std::map<std::string, std::vector<LayerSum>> layers = sums_by_layer(index, steps);
  if (layers.empty()) return "";
  std::vector<std::string> names;
  for (const auto& [name, sums] : layers) names.push_back(name);
  std::sort(names.begin(), names.end(), natural_less);
  names.resize(std::min(names.size(), kMostLayers));

  std::vector<std::string> rows;
  for (const std::string& name : names) {
    std::vector<std::string> cells;
    for (const LayerSum& sum : layers.at(name)) cells.push_back(sum.json());
    rows.push_back(JsonObject().add("name", json_of(name)).add("rms", json_list(cells)).text());
  }
  std::vector<std::string> labels;
  for (const ScrubbedStep& one : steps) labels.push_back(fmt::format("\"{}\"", one.step));
  return JsonObject()
      .add("series", json_of(series))
      .add("total", std::to_string(all.size()))
      .add("layer_count", std::to_string(layers.size()))
      .add("steps", json_list(labels))
      .add("rows", json_list(rows))
      .text();
}

}  // namespace

std::string layers_json(db::Connection& index, std::int64_t number, std::int64_t most_steps) {
  db::Statement& select = index.cached(R"(
    SELECT l.series, checkpoint_id, l.step, c.non_finite_count FROM listed AS l CROSS JOIN checkpoints AS c USING (checkpoint_id)
    WHERE l.number = ? AND l.is_scrubbed AND l.step IS NOT NULL ORDER BY l.step, l.saved_at)");
  std::map<std::string, std::vector<ScrubbedStep>> by_series;
  for (select.with(number); select.step();) {
    by_series[std::string(select.text(0))].push_back({select.integer(1), select.integer(2), select.integer(3) == 0});
  }
  std::vector<std::string> maps;
  for (const auto& [series, steps] : by_series) {
    if (maps.size() == kMostMaps) break;
    if (std::string map = map_json(index, series, steps, most_steps); !map.empty()) maps.push_back(std::move(map));
  }
  return json_list(maps);
}

}  // namespace ckptdb::report
