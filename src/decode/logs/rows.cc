#include "decode/logs/rows.h"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <chrono>
#include <cmath>

#include "decode/logs/text_log.h"
#include "model/words.h"
#include "util/text.h"

namespace ckptdb::logs {
namespace {

constexpr std::size_t kLongestNestedName = 1024;
constexpr std::size_t kMostNames = 100'000;
constexpr std::size_t kMostPrefixes = 1000;

// A date such as `2026-06-01 10:00` has no time zone, so it only shows when the row cannot yet have been written.
std::int64_t earliest_ms_of(std::string_view text) {
  if (!match_pattern("%%%%-%%-%%*", text)) return 0;
  using namespace std::chrono;
  const auto part = [&](std::size_t at, std::size_t length) {
    return static_cast<unsigned>(parse_digits(text.substr(at, length)).value_or(0));
  };
  const year_month_day date{year(static_cast<int>(part(0, 4))), month(part(5, 2)), day(part(8, 2))};
  return date.ok() ? duration_cast<milliseconds>((sys_days(date) - hours(14)).time_since_epoch()).count() : 0;
}

}  // namespace

Role role_of(std::string_view name) {
  // Letters and digits alone are compared, so `global_step`, `Global Step` and `globalStep` are one name.
  static const std::vector<std::string_view> worst_first = words::kStepOfLog.list();
  constexpr std::size_t kLongestName = 24;
  if (name.size() > kLongestName) return {};
  std::string letters;
  for (const unsigned char c : name) {
    if (std::isalnum(c) != 0) letters += static_cast<char>(std::tolower(c));
  }
  if (const auto found = std::ranges::find(worst_first, letters); found != worst_first.end())
    return {letters == "epoch" ? Role::epoch : Role::step, static_cast<int>(found - worst_first.begin()) + 1};
  if (words::kTimeOfLog.has(letters)) return {Role::time};
  if (words::kSplitOfLog.has(letters)) return {Role::split};
  if (words::kNameOfMetric.has(letters)) return {Role::metric_name};
  if (words::kValueOfMetric.has(letters)) return {Role::metric_value};
  return {words::kRunOfLog.has(letters) ? Role::run : Role::plain};
}

const Cell* Rows::step_cell(std::span<const Cell> row) const {
  const Cell* best = nullptr;
  for (const Cell& cell : row) {
    const bool may_place = cell.role.kind == Role::epoch || (cell.role.kind == Role::step && !layout_.step_restarts);
    if (may_place && (best == nullptr || cell.role.step_rank > best->role.step_rank)) best = &cell;
  }
  return best;
}

void Rows::note_run(const Cell& cell, Context& context) {
  const std::string label = cell.number ? fmt::format("{}_{}", cell.name, *cell.number) : std::string(cell.text);
  if (layout_.has_many_runs) context.prefix.insert(0, label + '/');
  // A number under `run` or `model` may be a measurement.
  if (cell.number && !as_step(*cell.number)) return;
  sink_.layout.has_many_runs |= first_runs_.try_emplace(std::string(cell.name), label).first->second != label;
}

Rows::Context Rows::context_of(std::span<const Cell> row) {
  Context context;
  bool has_value = false;
  for (const Cell& cell : row) {
    const Role::Kind kind = cell.role.kind;
    if (kind == Role::plain) continue;
    has_value |= kind == Role::metric_value;
    if (kind == Role::epoch) context.epoch = cell.number;
    if (kind == Role::run) note_run(cell, context);
    if (kind == Role::metric_name && !cell.number) context.metric = cell.text;
    if (kind == Role::time && cell.number && context.time_ms == 0) context.time_ms = as_time_ms(*cell.number);
    if (kind == Role::time && sink_.head.not_before_ms == 0) sink_.head.not_before_ms = earliest_ms_of(cell.text);
    if (kind == Role::split && (words::kSplit.has_word_of(cell.text) || words::kHeldOut.has_word_of(cell.text)))
      (context.prefix += cell.text) += '/';
  }
  if (!has_value) context.metric = {};
  return context;
}

void Rows::watch_step(std::int64_t step, const Context& context) {
  if (!context.epoch || last_places_.size() > kMostPrefixes) return;
  const auto [last, is_first] = last_places_.try_emplace(context.prefix, step, *context.epoch);
  sink_.layout.step_restarts |= step < last->second.first && *context.epoch > last->second.second;
  last->second = {step, *context.epoch};
}

void Rows::add(std::span<const Cell> row, const Cell* step, std::int64_t at, model::Axis axis) {
  found_steps_ = true;
  const Context context = context_of(row);
  sink_.head.note_time(context.time_ms);
  if (axis == model::Axis::steps) watch_step(at, context);
  for (const Cell& cell : row) {
    if (&cell == step || !cell.number || cell.name.starts_with("_timestamp")) continue;
    const bool is_value = cell.role.kind == Role::metric_value && !context.metric.empty();
    const std::string_view name = is_value ? context.metric : cell.name;
    const model::Point point{at, *cell.number, context.time_ms};
    const bool is_named_in_full = context.prefix.empty() || (cell.role.kind == Role::epoch && !layout_.has_many_runs) ||
                                  name.starts_with(context.prefix);
    is_named_in_full ? sink_.on_scalar(name, point, axis)
                     : sink_.on_scalar(context.prefix + std::string(name), point, axis);
  }
}

bool Rows::add(std::span<const Cell> row) {
  const Cell* cell = step_cell(row);
  if (cell == nullptr) return true;
  const bool is_epoch = cell->role.kind == Role::epoch;
  // Where steps place the rows, an epoch may be a fraction.
  const bool may_be_fraction = is_epoch && layout_.step_restarts;
  const Amount step =
      cell->number ? as_step(may_be_fraction ? std::floor(*cell->number) : *cell->number) : std::nullopt;
  if (step) add(row, cell, *step, is_epoch ? model::Axis::epochs : model::Axis::steps);
  return step || (is_epoch && found_steps_);
}

void Rows::append_cells(std::string_view name, json::Value value, std::vector<Cell>& row) {
  const json::Type type = value.type();
  if (type == json::Type::object && name.size() <= kLongestNestedName) {
    // wandb writes an image or a histogram as an object that names its type.
    if (value["_type"].exists()) return;
    for (const json::Member& member : value.members())
      append_cells(fmt::format("{}/{}", name, member.name), member.value, row);
    return;
  }
  if (type == json::Type::null || name.size() > kLongestNestedName) return;
  auto known = roles_.find(name);
  if (known == roles_.end() && roles_.size() == kMostNames) return;
  if (known == roles_.end()) known = roles_.emplace(name, role_of(name)).first;
  // `json.dump(..., default=str)` writes a JAX scalar as a string.
  const std::optional<std::string_view> text = value.string();
  row.push_back({known->first, known->second, text ? parse_real(*text) : value.number(), text.value_or("")});
}

}  // namespace ckptdb::logs
