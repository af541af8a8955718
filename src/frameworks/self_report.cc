#include "frameworks/self_report.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "decode/config/mentions.h"
#include "decode/json/secrets.h"
#include "decode/logs/text_log.h"
#include "model/words.h"
#include "util/location.h"
#include "util/text.h"
#include "util/utf8.h"

namespace ckptdb::frameworks {
namespace {

using model::Recorded;

// Safetensors' metadata holds only strings, and redacted JSON has "NaN".
std::optional<double> number_of(json::Value value) {
  const std::optional<std::string_view> text = value.string();
  return text ? logs::parse_real(*text) : value.number();
}

std::uint8_t position_in(const Names& names, std::string_view key) {
  const std::vector<std::string_view> all = names.list();
  return static_cast<std::uint8_t>(std::ranges::find(all, key) - all.begin() + 1);
}

}  // namespace

void SelfReport::read(json::Value redacted, const std::string& location, Top top) {
  config::add_mentions(redacted, location, mentions_);
  std::vector<std::string_view> keys;
  if (top != Top::settings) visit(redacted, keys, location, top);
}

void SelfReport::visit(json::Value value, std::vector<std::string_view>& keys, const std::string& location, Top top) {
  constexpr std::size_t kDeepestCounter = 6;
  if (const std::optional<double> number = number_of(value)) return take(keys, *number, location, top);
  if (keys.size() == kDeepestCounter || (!keys.empty() && words::kSettingsInSave.has(keys.back()))) return;
  const auto visit_below = [&](std::string_view key, json::Value below) {
    keys.push_back(key);
    visit(below, keys, location, top);
    keys.pop_back();
  };
  for (const json::Member& member : value.members()) visit_below(member.name, member.value);
  // Of a history, the last entry is the save's own. Of other lists, such as one of optimizers, any entry will do.
  json::Value last;
  for (const json::Value element : value.elements()) last = element;
  if (last.type() == json::Type::object) visit_below("0", last);
}

void SelfReport::read(const model::Scalar& scalar, json::Value plain_values, const std::string& location, Top top) {
  const std::vector<std::string_view> keys(scalar.keys.begin(), scalar.keys.end());
  if (model::what_is_recorded(keys) != Recorded::ranked_score) return take(keys, scalar.value, location, top);
  json::Value callback = plain_values;
  for (const std::string_view key : std::span(keys).first(keys.size() - 2)) callback = callback[key];
  if (const auto monitor = callback.string_at("monitor"))
    scores_[std::string(*monitor)].offer(scalar.value, model::Strength::record, "");
}

void SelfReport::take(std::span<const std::string_view> keys, double number, const std::string& location, Top top) {
  Recorded what = model::what_is_recorded(keys);
  if (what == Recorded::nothing && top != Top::optimizer) return;
  if (!keys.empty() && words::kBox.has(keys.back())) keys = keys.first(keys.size() - 1);
  if (keys.empty()) return;
  if (top == Top::optimizer && what == Recorded::nothing && words::kCountOfUpdates.has(keys.back()))
    what = Recorded::updates;
  const Amount whole = number >= 0 ? logs::as_step(number) : std::nullopt;
  const auto why = [&] {
    return fmt::format("The key {} in {} is {}.", joined(keys, "/"), escape_bytes(name_of(location)), number);
  };
  if (what == Recorded::step && whole) {
    step_.offer(*whole, Preference{position_in(words::kRecordedStep, keys.back())}, why());
  } else if (what == Recorded::epoch && number >= 0 && std::isfinite(number)) {
    epoch_.offer(number, Preference{position_in(words::kRecordedEpoch, keys.back())}, why());
  } else if (what == Recorded::updates) {
    updates_ = std::max(updates_, whole);
  } else if (what == Recorded::score) {
    const bool is_under_split = keys.size() > 1 && words::kSplit.has_word_of(keys[keys.size() - 2]) &&
                                words::kHoldsScores.has(keys[keys.size() - 2]) && !contains(keys.back(), "/");
    const std::string split = is_under_split ? words_of(keys[keys.size() - 2]).front() + "/" : "";
    scores_[split + json::redact_name(keys.back())].offer(number, model::Strength::record, "");
  } else if (what == Recorded::best_counter && whole) {
    mentions_.push_back({location, joined(keys, "/"), std::to_string(*whole), model::MentionKind::best});
  }
}

void SelfReport::add_to(model::Checkpoint& record) && {
  record.counters = {step_.value(), epoch_.value(), updates_};
  record.why_global_step = step_.why();
  record.why_epoch = epoch_.why();
  record.mentions = std::move(mentions_);
  for (const auto& [name, score] : scores_) {
    const bool is_known = std::ranges::count(record.metrics, name, &model::Metric::name) > 0;
    if (score.value() && !is_known) record.metrics.push_back({name, *score.value()});
  }
}

}  // namespace ckptdb::frameworks
