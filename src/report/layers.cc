#include "report/layers.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <iterator>
#include <map>
#include <vector>

#include "report/json_text.h"
#include "util/hash.h"
#include "util/text.h"

namespace ckptdb::report {
namespace {

constexpr std::size_t kMostMaps = 8;
constexpr std::size_t kMostLayers = 160;

struct ScrubbedStep {
  std::int64_t checkpoint_id;
  std::int64_t step;
  bool is_finite;
};

struct Series {
  std::string name;
  std::vector<ScrubbedStep> steps;

  [[nodiscard]] bool is_finite() const { return std::ranges::all_of(steps, &ScrubbedStep::is_finite); }
};

struct LayerSum {
  long double squares = 0;
  long double elements = 0;
  bool is_finite = true;
  Hash digests{};

  [[nodiscard]] std::string json() const {
    if (!is_finite) return "\"nan\"";
    return elements > 0 ? fmt::format("{:.4g}", static_cast<double>(std::sqrt(squares / elements))) : "null";
  }
};

struct Layer {
  std::string name;
  std::vector<LayerSum> sums;  // One for each step.

  [[nodiscard]] bool is_finite() const { return std::ranges::all_of(sums, &LayerSum::is_finite); }
};

struct HeatMap {
  std::string title;
  std::vector<ScrubbedStep> steps;
  std::size_t step_count;
  std::vector<Layer> layers{};

  [[nodiscard]] bool is_finite() const { return std::ranges::all_of(layers, &Layer::is_finite); }
};

// Keeps the order, and the `most` first of those with NaN and then of the others. Returns the names of the rest.
template <typename T>
std::vector<std::string> cut_to(std::size_t most, std::vector<T>& all, std::string T::* name) {
  const auto finite = static_cast<std::size_t>(std::ranges::count_if(all, &T::is_finite));
  std::size_t room_for_bad = std::min(most, all.size() - finite);
  std::size_t room_for_finite = most - room_for_bad;
  std::vector<T> kept;
  std::vector<std::string> left_out;
  for (T& one : all) {
    std::size_t& room = one.is_finite() ? room_for_finite : room_for_bad;
    if (room == 0) {
      left_out.push_back(json_of(one.*name));
    } else {
      --room;
      kept.push_back(std::move(one));
    }
  }
  all = std::move(kept);
  return left_out;
}

// Spreads the steps evenly, and adds those on each side of the first change from finite to not finite, and the last
// that is not finite.
std::vector<ScrubbedStep> chosen_steps(const std::vector<ScrubbedStep>& steps, std::size_t most) {
  const std::size_t stride = (steps.size() + most - 1) / most;
  const auto is_bad = [](const ScrubbedStep& one) { return !one.is_finite; };
  const std::size_t first_bad = std::ranges::find_if(steps, is_bad) - steps.begin();
  const std::size_t end_of_bad = steps.rend() - std::find_if(steps.rbegin(), steps.rend(), is_bad);
  std::vector<ScrubbedStep> chosen;
  for (std::size_t i = 0; i < steps.size(); ++i) {
    const bool is_at_edge = i + 1 == steps.size() || i == first_bad || i + 1 == first_bad || i + 1 == end_of_bad;
    if (i % stride == 0 || is_at_edge) chosen.push_back(steps[i]);
  }
  return chosen;
}

// `encoder/block_3` for a weight in a layer. Any other counts with its module, such as `embed`.
std::string layer_name(std::string_view pattern, Amount layer) {
  if (layer) return fmt::format("{}{}", pattern.substr(0, pattern.find('*')), *layer);
  return std::string(pattern.substr(0, pattern.rfind('/')));
}

// An item may have the step in its name, as `model_100.pt` does.
std::string without_step(std::string_view item, std::int64_t step) {
  std::string name;
  for (std::size_t size = 0; !item.empty(); item.remove_prefix(size)) {
    size = std::max<std::size_t>(std::ranges::find_if_not(item, is_digit) - item.begin(), 1);
    const std::string_view part = item.substr(0, size);
    name += part == fmt::format("{:0{}}", step, size) ? "*" : part;
  }
  return name;
}

// A name that several steps use, such as `model_1.safetensors`, has no step in it.
std::map<std::string, int> uses_of_item_names(db::Connection& index, const std::vector<ScrubbedStep>& steps) {
  db::Statement& select =
      index.cached("SELECT substr(item, length(checkpoint) + 2) FROM items WHERE checkpoint_id = ?");
  std::map<std::string, int> uses;
  for (const ScrubbedStep& one : steps) {
    for (select.with(one.checkpoint_id); select.step();) ++uses[std::string(select.text(0))];
  }
  return uses;
}

// Each item is a model. So is each part of an item that repeats another part's names, as a generator and its critic
// may.
std::vector<HeatMap> maps_of(db::Connection& index, const Series& series, std::size_t most_steps) {
  db::Statement& select = index.cached(R"(
    SELECT substr(item, length(checkpoint) + 2),
           iif(max(namesakes) OVER (PARTITION BY item_id) > 1, substr(path, 1, instr(path, name) - 1), ''),
           coalesce(pattern, name, path), layer, rms, elements, nan_count + inf_count, keys || digest
    FROM (SELECT *, count(name) OVER (PARTITION BY item_id, name) AS namesakes FROM tensor_values
          WHERE checkpoint_id = ? AND role = 'param' AND nan_count IS NOT NULL))");
  const std::vector<ScrubbedStep> steps = chosen_steps(series.steps, most_steps);
  const std::map<std::string, int> uses = uses_of_item_names(index, steps);
  std::map<std::string, std::map<std::string, std::vector<LayerSum>>> models;
  for (std::size_t i = 0; i < steps.size(); ++i) {
    for (select.with(steps[i].checkpoint_id); select.step();) {
      std::string item(select.text(0));
      if (uses.at(item) == 1 && steps.size() > 1) item = without_step(item, steps[i].step);
      auto& layers = models[fmt::format("{}/{}", item, select.text(1))];
      LayerSum& sum = layers.try_emplace(layer_name(select.text(2), select.amount(3)), steps.size()).first->second[i];
      sum.is_finite &= select.integer(6) == 0;
      sum.digests += hash_of(select.text(7));
      const std::optional<double> rms = select.real(4);
      if (!rms) continue;
      sum.squares += static_cast<long double>(*rms) * *rms * select.integer(5);
      sum.elements += select.integer(5);
    }
  }
  std::vector<HeatMap> maps;
  for (auto& [model, layers] : models) {
    const std::string title = models.size() > 1 ? fmt::format("{}/{}", series.name, model) : series.name;
    std::vector<std::string> parts;
    for (const std::string_view part : split(title, '/')) {
      if (!part.empty()) parts.emplace_back(part);
    }
    HeatMap& map = maps.emplace_back(HeatMap{joined(parts, "/"), steps, series.steps.size()});
    for (auto& [name, sums] : layers) map.layers.push_back({name, std::move(sums)});
    std::ranges::sort(map.layers, natural_less, &Layer::name);
  }
  return maps;
}

// Returns the modules that all the layers are in, such as PEFT's `base_model/model/`.
std::string drop_shared_prefix(std::vector<Layer>& layers) {
  std::string prefix = layers.front().name;
  for (const Layer& layer : layers) prefix.erase(std::ranges::mismatch(prefix, layer.name).in1, prefix.end());
  prefix.resize(prefix.rfind('/') + 1);
  for (Layer& layer : layers) layer.name.erase(0, prefix.size());
  return prefix;
}

std::string row_json(const Layer& layer) {
  std::vector<std::string> cells;
  std::vector<std::string> same;
  for (std::size_t i = 0; i < layer.sums.size(); ++i) {
    const LayerSum& sum = layer.sums[i];
    cells.push_back(sum.json());
    if (i > 0 && sum.elements > 0 && sum.digests == layer.sums[i - 1].digests) same.push_back(std::to_string(i));
  }
  return JsonObject().add("name", json_of(layer.name)).add("rms", json_list(cells)).add("same", json_list(same)).text();
}

std::string map_json(HeatMap& map) {
  const std::string prefix = drop_shared_prefix(map.layers);
  const std::vector<std::string> left_out = cut_to(kMostLayers, map.layers, &Layer::name);
  std::vector<std::string> rows;
  for (const Layer& layer : map.layers) rows.push_back(row_json(layer));
  std::vector<std::string> labels;
  for (const ScrubbedStep& one : map.steps) labels.push_back(fmt::format("\"{}\"", one.step));
  return JsonObject()
      .add("title", json_of(map.title))
      .add("prefix", json_of(prefix))
      .add("total", std::to_string(map.step_count))
      .add("left_out", json_list(left_out))
      .add("steps", json_list(labels))
      .add("rows", json_list(rows))
      .text();
}

std::vector<Series> scrubbed_series(db::Connection& index, std::int64_t number) {
  db::Statement& select = index.cached(R"(
    SELECT l.series, checkpoint_id, l.step, c.non_finite_count FROM listed AS l CROSS JOIN checkpoints AS c USING (checkpoint_id)
    WHERE l.number = ? AND l.is_scrubbed AND l.step IS NOT NULL AND l.min_param_count > 0 ORDER BY l.series, l.step, l.saved_at)");
  std::vector<Series> all;
  for (select.with(number); select.step();) {
    if (all.empty() || all.back().name != select.text(0)) all.push_back({std::string(select.text(0)), {}});
    all.back().steps.push_back({select.integer(1), select.integer(2), select.integer(3) == 0});
  }
  return all;
}

}  // namespace

std::string layers_json(db::Connection& index, std::int64_t number, std::int64_t most_steps) {
  std::vector<Series> all = scrubbed_series(index, number);
  const std::vector<std::string> series_left_out = cut_to(kMostMaps, all, &Series::name);
  std::vector<HeatMap> maps;
  for (const Series& series : all) std::ranges::move(maps_of(index, series, most_steps), std::back_inserter(maps));
  std::vector<std::string> left_out = cut_to(kMostMaps, maps, &HeatMap::title);
  left_out.insert(left_out.end(), series_left_out.begin(), series_left_out.end());
  std::vector<std::string> kept;
  for (HeatMap& map : maps) kept.push_back(map_json(map));
  return JsonObject().add("maps", json_list(kept)).add("left_out", json_list(left_out)).text();
}

}  // namespace ckptdb::report
