#include "checkpoint/experiment/collector.h"

#include <algorithm>
#include <map>
#include <utility>

#include "decode/json/secrets.h"
#include "decode/logs/state.h"
#include "util/utf8.h"

namespace ckptdb::experiment {
namespace {

// A save may lie at any validation, so the first losses and scores of a log stay whole for longer than other curves.
constexpr std::size_t kMostRatings = 32;
constexpr std::size_t kLongestWholeRating = 2048;
constexpr std::size_t kLongestWholeCurve = 512;
constexpr std::size_t kWholePointsInAll = 8192;
constexpr std::size_t kStretchesInAll = 1600;
constexpr std::size_t kFewestStretches = 48;
constexpr std::size_t kMostWanted = 10'000;

}  // namespace

Collector::Tag* Collector::tag_for(std::string_view tag) {
  if (const auto known = tags_.find(tag); known != tags_.end()) return &known->second;
  if (tag.empty()) return nullptr;
  if (tags_.size() == kMostCurves || tag.size() > kLongestName) {
    has_left_out_curves = true;
    return nullptr;
  }
  std::string name = json::redact_name(valid_utf8(tag));
  const bool is_rating = model::names_a_rating(name) && rating_count_++ < kMostRatings;
  return &tags_.emplace(tag, Tag{.name = std::move(name), .most = is_rating ? kLongestWholeRating : kLongestWholeCurve})
              .first->second;
}

void Collector::add(std::string_view tag, const model::Point& point, model::Axis axis) {
  Tag* known = tag_for(tag);
  if (known == nullptr) return;
  if (known->curve != nullptr && (known->curve->axis != axis || point.step < known->curve->last().step)) {
    if (known->curve->axis == model::Axis::steps && axis != model::Axis::steps) return;
    end_attempt();
  }
  if (known->curve == nullptr) {
    const auto [place, is_new] = attempt_.try_emplace(known->name);
    // Redaction may give two tags one name.
    if (!is_new) return;
    known->curve = &place->second;
    known->curve->axis = axis;
    known->curve->is_epoch = model::names_the_epoch(known->name);
    known->thin_at = known->most;
    in_attempt_.push_back(known);
  } else if (point.step == known->curve->last().step) {
    return model::rewrite_point(*known->curve, known->name, model::Stretch::of(point));
  }
  model::Curve& curve = *known->curve;
  curve.append(point, breaks_);
  if (curve.stretches.size() <= known->thin_at) return;
  curve.thin(kLongestWholeCurve, breaks_);
  known->thin_at = curve.stretches.size() + kLongestWholeCurve;
}

void Collector::end_attempt() {
  for (const std::int64_t step : model::overlay(earlier_, std::exchange(attempt_, {}))) {
    if (wanted.size() < kMostWanted) wanted.push_back(step);
  }
  for (Tag* tag : std::exchange(in_attempt_, {})) {
    tag->curve = nullptr;
    const auto curve = earlier_.find(tag->name);
    if (curve != earlier_.end() && curve->second.stretches.size() > 2 * kLongestWholeRating + 2 * breaks_.size() +
                                                                        (curve->second.is_epoch ? 32768 : 0))
      curve->second.thin(kLongestWholeCurve, breaks_);
  }
}

void Collector::purge(std::int64_t step) {
  end_attempt();
  const auto is_split = [&](const auto& named) { return named.second.splits_a_stretch(step); };
  if (wanted.size() < kMostWanted && std::ranges::any_of(earlier_, is_split)) wanted.push_back(step);
  model::purge(earlier_, step);
}

std::string Collector::state() const {
  // Packing drops all the times of a curve whose last point has none, but an appended point would bring them back.
  const auto would_lose_times = [](const auto& named) {
    const auto has_time = [](const model::Stretch& one) { return one.first.time_ms != 0 || one.last.time_ms != 0; };
    return named.second.last().time_ms == 0 && std::ranges::any_of(named.second.stretches, has_time);
  };
  if (std::ranges::any_of(earlier_, would_lose_times) || std::ranges::any_of(attempt_, would_lose_times)) return "";
  std::map<std::string, Tag> tags(tags_.begin(), tags_.end());
  for (auto& [spelling, tag] : tags) tag.is_in_attempt = tag.curve != nullptr;
  return logs::state_as_bytes(model::pack(earlier_), model::pack(attempt_), tags, rating_count_, wanted,
                              has_left_out_curves);
}

bool Collector::restore(std::string state, model::Breaks earlier_breaks) {
  std::string earlier;
  std::string attempt;
  std::map<std::string, Tag> tags;
  logs::restore_state(std::move(state), earlier, attempt, tags, rating_count_, wanted, has_left_out_curves);
  earlier_ = model::unpack(earlier);
  attempt_ = model::unpack(attempt);
  tags_.insert(tags.begin(), tags.end());
  for (auto& [spelling, tag] : tags_) {
    if (tag.is_in_attempt) in_attempt_.emplace_back(&tag)->curve = &attempt_.at(tag.name);
  }
  return std::ranges::none_of(breaks_, [&](std::int64_t step) {
    const auto is_joined = [&](const auto& named) { return named.second.splits_a_stretch(step + 1); };
    return step < INT64_MAX && !std::ranges::binary_search(earlier_breaks, step) &&
           (std::ranges::any_of(earlier_, is_joined) || std::ranges::any_of(attempt_, is_joined));
  });
}

model::Curves Collector::finish(std::size_t sharers) {
  end_attempt();
  sharers = std::max({sharers, earlier_.size(), std::size_t{1}});
  for (const auto& [tag, known] : tags_) {
    const auto found = earlier_.find(known.name);
    if (found == earlier_.end()) continue;
    model::Curve& curve = found->second;
    const bool is_rating = known.most == kLongestWholeRating;
    const std::size_t longest =
        is_rating ? known.most : std::clamp(kWholePointsInAll / sharers, kFewestStretches, known.most);
    if (curve.width > 1 || curve.stretches.size() > longest)
      curve.thin(std::clamp(kStretchesInAll / sharers, is_rating ? 4 * kFewestStretches : kFewestStretches,
                            kLongestWholeCurve),
                 breaks_);
  }
  return std::move(earlier_);
}

}  // namespace ckptdb::experiment
