#include "frameworks/metrics.h"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <map>

#include "decode/json/canonical.h"
#include "formats/json_file.h"
#include "model/problem_codes.h"
#include "util/limits.h"

namespace ckptdb::frameworks {
namespace {

using MetricsByName = std::map<std::string, double>;

// `json.dump(..., default=str)` writes a JAX scalar as a string.
std::optional<double> metric_value(json::Value value) {
  if (const auto truth = value.boolean()) return *truth ? 1 : 0;
  const std::optional<std::string_view> text = value.string();
  if (!text) return value.number();
  double number = 0;
  const auto [end, error] = std::from_chars(text->begin(), text->end(), number);
  return error == std::errc{} && end == text->end() ? std::optional(number) : std::nullopt;
}

// Returns false once there are too many.
bool flatten(json::Value value, const std::string& name, MetricsByName& out, std::size_t& name_bytes) {
  const auto below = [&](std::string_view key) {
    return name.empty() ? std::string(key) : fmt::format("{}/{}", name, key);
  };
  name_bytes += name.size();
  if (out.size() == limits::kMetrics || name_bytes > limits::kSideJsonBytes) return false;
  if (const auto number = metric_value(value)) out[name.empty() ? "metric" : name] = *number;
  std::size_t index = 0;
  for (const json::Value element : value.elements()) {
    if (!flatten(element, below(std::to_string(index++)), out, name_bytes)) return false;
  }
  const auto members = json::sorted_members(value);
  return std::all_of(members.begin(), members.end(),
                     [&](const auto& member) { return flatten(member.second, below(member.first), out, name_bytes); });
}

}  // namespace

void add_metrics(json::Value metrics, const std::string& location, model::Checkpoint& checkpoint) {
  if (formats::is_blank(metrics)) return;
  MetricsByName by_name;
  for (model::Metric& earlier : checkpoint.metrics) by_name.emplace(std::move(earlier.name), earlier.value);
  if (std::size_t name_bytes = 0; !flatten(metrics, "", by_name, name_bytes)) {
    checkpoint.health.warn(model::Code::limit_exceeded, location,
                           "It has more metrics than the limit; only the first are indexed.");
  }
  checkpoint.metrics.clear();
  for (const auto& [name, value] : by_name) checkpoint.metrics.push_back({name, value});
}

}  // namespace ckptdb::frameworks
