#include "model/curve.h"

#include <algorithm>
#include <utility>

#include "model/words.h"
#include "util/text.h"
#include "util/words.h"

namespace ckptdb::model {
namespace {

constexpr std::int64_t kWidest = 1'000'000'000'000'000'000;
constexpr std::size_t kMostEpochsKept = 4096;

// Each width divides the next, so that stretches only ever join: 1, 5, 10, 50 and so on.
std::int64_t next_width(std::int64_t width) {
  std::int64_t leading = width;
  while (leading >= 10) leading /= 10;
  return width == 0 ? 1 : width * (leading == 1 ? 5 : 2);
}

std::int64_t cell_of(std::int64_t step, std::int64_t width) {
  return width <= 1 ? step : step > 0 ? (step - 1) / width + 1 : step / width;
}

std::size_t count_cells(const std::vector<Stretch>& stretches, std::int64_t width) {
  std::size_t cells = 1;
  for (std::size_t i = 1; i < stretches.size(); ++i)
    cells += cell_of(stretches[i].first.step, width) != cell_of(stretches[i - 1].first.step, width) ? 1 : 0;
  return cells;
}

void widen_extremes(Point& low, Point& high, const Stretch& more) {
  if (more.is_all_bad()) return;
  if (!low.is_finite() || more.low.value < low.value) low = more.low;
  if (!high.is_finite() || more.high.value > high.value) high = more.high;
}

bool is_same_value(double a, double b) {
  return a == b || (std::isnan(a) && std::isnan(b)) || std::abs(a - b) <= 2e-6 * std::min(std::abs(a), std::abs(b));
}

bool has_point(const Curve& curve, const Point& point) {
  const std::optional<Stretch> found = curve.last_between(point.step, point.step);
  return found && is_same_value(found->last.value, point.value);
}

// A copy of a log, or of its start, is no restart.
bool repeats(const Curve& earlier, const Curve& later) {
  const Curve& shorter = later.last().step < earlier.last().step ? later : earlier;
  const Curve& longer = &shorter == &later ? earlier : later;
  return is_same_value(earlier.first().value, later.first().value) && earlier.first().step == later.first().step &&
         has_point(longer, shorter.last());
}

// Evaluations may run in any order, but they do not write a step twice.
bool is_restart(std::string_view name, const Curve& earlier, const Curve& later) {
  std::int64_t overlapping = 0;
  bool was_logged = false;
  for (const Stretch& one : later.stretches) {
    if (one.first.step > earlier.last().step || overlapping > 2) break;
    const Stretch* around = earlier.up_to(one.first.step);
    was_logged |= around != nullptr && around->last.step >= one.first.step;
    overlapping += one.count;
  }
  // In `100, 1000, 1100, 200, 300`, the later steps fill a gap that is wider than those after it.
  const Stretch* before = earlier.up_to(later.first().step);
  const auto gap_after = [](const Stretch* one) {
    return static_cast<double>(one[1].first.step) - static_cast<double>(one->last.step);
  };
  const bool fills_a_gap =
      before != nullptr && &earlier.stretches.back() - before >= 2 && gap_after(before) > 3 * gap_after(before + 1);
  const bool goes_on = was_logged ? overlapping >= 2 : overlapping >= 3 && !names_a_validation(name) && !fills_a_gap;
  return goes_on && earlier.axis == later.axis && !repeats(earlier, later);
}

bool rates_the_training(std::string_view name) { return names_a_rating(name) && !names_a_validation(name); }

struct Restart {
  std::string_view name;
  std::int64_t step;
  std::int64_t old_end;
  Axis axis;
  bool is_anew;
};

// A training loss is preferred, because an evaluation may be run again without any restart.
std::optional<Restart> find_restart(const Curves& earlier, const Curves& later) {
  std::optional<Restart> found;
  for (const auto& [name, curve] : later) {
    const auto old = earlier.find(name);
    if (old == earlier.end() || curve.is_epoch || !is_restart(name, old->second, curve)) continue;
    const Restart one{name, curve.first().step, old->second.last().step, curve.axis,
                      curve.first().step <= old->second.first().step};
    if (!found ||
        std::pair(rates_the_training(name), one.old_end) > std::pair(rates_the_training(found->name), found->old_end))
      found = one;
  }
  return found;
}

// The new attempt may not have got as far as its first validation.
void drop_abandoned_points(Curves& curves, const Curves& later, const Restart& restart,
                           std::vector<std::int64_t>& wanted) {
  for (auto& [name, curve] : curves) {
    const bool has_same_unit = curve.axis == restart.axis &&
                               (curve.axis != Axis::unstated ||
                                (curve.last().step >= restart.old_end / 2 && curve.last().step / 2 <= restart.old_end));
    if (!later.contains(name) && !names_a_validation(name)) continue;
    if (restart.is_anew) {
      curve.stretches.clear();
    } else if (has_same_unit && restart.step < INT64_MAX) {
      if (curve.splits_a_stretch(restart.step + 1)) wanted.push_back(restart.step);
      curve.cut_from(restart.step + 1);
    }
  }
  std::erase_if(curves, [](const auto& named) { return named.second.stretches.empty(); });
}

void overlay_curve(Curve& curve, std::string_view name, Curve later, bool has_restarted,
                   std::vector<std::int64_t>& wanted) {
  if (curve.axis != later.axis) {
    if (later.axis == Axis::steps) curve = std::move(later);
    return;
  }
  if (repeats(curve, later)) {
    if (later.last().step > curve.last().step) curve = std::move(later);
    return;
  }
  if (has_restarted || is_restart(name, curve, later)) {
    if (curve.splits_a_stretch(later.first().step)) wanted.push_back(later.first().step);
    curve.cut_from(later.first().step);
  }
  curve.width = std::max(curve.width, later.width);
  for (const Stretch& one : later.stretches) {
    if (curve.stretches.empty() || one.first.step > curve.last().step) {
      curve.stretches.push_back(one);
    } else if (const Stretch* around = curve.up_to(one.first.step);
               one.count > 1 || (around != nullptr && around->count > 1 && around->last.step >= one.first.step)) {
      wanted.push_back(one.first.step);
    } else {
      one.first.step == curve.last().step ? rewrite_point(curve, name, one) : curve.put(one);
    }
  }
}

}  // namespace

Stretch Stretch::of(const Point& point, std::int64_t log) {
  return {point, point, point, point, point, 1, point.is_finite() ? 0 : 1, 0, log};
}

void Stretch::absorb(const Stretch& next) {
  if (is_all_bad()) {
    leading_gap += next.leading_gap;
  } else {
    longest_gap = std::max(longest_gap, next.leading_gap);
  }
  longest_gap = std::max(longest_gap, next.longest_gap);
  if (bad.is_finite() && !next.bad.is_finite()) bad = next.bad;
  widen_extremes(low, high, next);
  last = next.last;
  count += next.count;
}

std::int64_t Curve::end_of_stretch_at(std::int64_t step, Breaks breaks) const {
  std::int64_t end = 0;
  if (__builtin_mul_overflow(cell_of(step, width), std::max<std::int64_t>(width, 1), &end)) end = INT64_MAX;
  const auto next = std::ranges::lower_bound(breaks, step);
  return next != breaks.end() ? std::min(end, *next) : end;
}

bool Curve::may_join(const Stretch& one, const Stretch& next, std::int64_t open_until) const {
  return next.last.step <= open_until && (one.is_all_bad() || !next.is_all_bad()) &&
         (!is_epoch || std::floor(one.last.value) == std::floor(next.first.value));
}

// The newest point stays by itself until the next one comes, because it may be written again.
void Curve::append(const Point& point, Breaks breaks) {
  while (width > 1 && stretches.size() >= 2) {
    Stretch& open = stretches[stretches.size() - 2];
    if (open_until_ == INT64_MIN) open_until_ = end_of_stretch_at(open.first.step, breaks);
    if (!may_join(open, stretches.back(), open_until_)) {
      open_until_ = INT64_MIN;
      break;
    }
    const bool ends_a_gap = open.is_all_bad() && !stretches.back().is_all_bad();
    open.absorb(stretches.back());
    stretches.pop_back();
    if (!ends_a_gap) break;
    open_until_ = INT64_MIN;
  }
  stretches.push_back(Stretch::of(point));
}

void Curve::thin(std::size_t most, Breaks breaks) {
  open_until_ = INT64_MIN;
  while (width < kWidest && count_cells(stretches, width) > most) width = next_width(width);
  if (width <= 1) return;
  const bool keeps_epochs = std::abs(last().value - first().value) < kMostEpochsKept;
  const bool was_epoch = std::exchange(is_epoch, is_epoch && keeps_epochs && stretches.size() < 8 * kMostEpochsKept);
  std::vector<Stretch> joined;
  for (const Stretch& one : stretches) {
    joined.push_back(one);
    while (joined.size() >= 2 && &one != &stretches.back()) {
      Stretch& open = joined[joined.size() - 2];
      if (!may_join(open, joined.back(), end_of_stretch_at(open.first.step, breaks))) break;
      open.absorb(joined.back());
      joined.pop_back();
    }
  }
  stretches = std::move(joined);
  is_epoch = was_epoch;
}

const Stretch* Curve::up_to(std::int64_t step) const {
  const auto after = std::ranges::upper_bound(stretches, step, {}, [](const Stretch& one) { return one.first.step; });
  return after == stretches.begin() ? nullptr : &*std::prev(after);
}

bool Curve::splits_a_stretch(std::int64_t step) const {
  const Stretch* around = up_to(step);
  return around != nullptr && around->first.step < step && step <= around->last.step;
}

std::optional<Stretch> Curve::last_between(std::int64_t from, std::int64_t to) const {
  const Stretch* one = up_to(to);
  if (one == nullptr || one->last.step < from) return std::nullopt;
  if (one->last.step <= to) return Stretch::of(one->last, one->log);
  return one->first.step == to ? std::optional(Stretch::of(one->first, one->log)) : std::nullopt;
}

void Curve::put(const Stretch& point) {
  open_until_ = INT64_MIN;
  const Stretch* before = up_to(point.first.step);
  const auto place = stretches.begin() + (before == nullptr ? 0 : before - stretches.data() + 1);
  if (before == nullptr || before->last.step < point.first.step) {
    stretches.insert(place, point);
  } else if (before->count == 1) {
    *std::prev(place) = point;
  }
}

void Curve::cut_from(std::int64_t step) {
  open_until_ = INT64_MIN;
  while (!stretches.empty() && stretches.back().first.step >= step) stretches.pop_back();
  if (stretches.empty() || last().step < step) return;
  const Stretch torn = stretches.back();
  stretches.pop_back();
  const std::size_t whole = stretches.size();
  for (const Point& known : {torn.first, torn.low, torn.high, torn.bad}) {
    if (known.step < step) put(Stretch::of(known, torn.log));
  }
  if (!torn.is_all_bad() && torn.low.step >= step) hidden_low_ = std::min(hidden_low_, torn.low.value);
  if (!torn.is_all_bad() && torn.high.step >= step) hidden_high_ = std::max(hidden_high_, torn.high.value);
  // Nearly all jobs log at a fixed interval, which then tells how many points stay.
  const auto distance = [&](std::int64_t to) {
    return static_cast<std::uint64_t>(to) - static_cast<std::uint64_t>(torn.first.step);
  };
  const auto intervals = static_cast<std::uint64_t>(std::max<std::int64_t>(torn.count - 1, 1));
  const std::uint64_t interval = distance(torn.last.step) / intervals;
  if (interval > 0 && distance(torn.last.step) % intervals == 0) {
    hidden_count_ += static_cast<std::int64_t>(distance(step - 1) / interval + 1 - (stretches.size() - whole));
  } else {
    is_count_known_ = false;
  }
}

std::int64_t Curve::count() const {
  std::int64_t count = hidden_count_;
  for (const Stretch& one : stretches) count += one.count;
  return count;
}

Curve::Figures Curve::figures() const {
  Figures figures{.count = is_count_known_ ? Amount(count()) : std::nullopt};
  Point low = first();
  Point high = first();
  std::int64_t gap = 0;
  std::int64_t longest_gap = 0;
  const Point* gap_start = nullptr;
  for (const Stretch& one : stretches) {
    widen_extremes(low, high, one);
    if (!figures.non_finite_step && !one.bad.is_finite()) figures.non_finite_step = one.bad.step;
    if (gap == 0) gap_start = &one.first;
    gap += one.leading_gap;
    if (!one.is_all_bad()) longest_gap = std::max({longest_gap, std::exchange(gap, 0), one.longest_gap});
  }
  figures.has_finite = low.is_finite();
  if (!figures.has_finite) return figures;
  if (low.value <= hidden_low_) figures.lowest = low;
  if (high.value >= hidden_high_) figures.highest = high;
  // Healthy jobs log NaN for "not measured", and one infinite value whenever float16 overflows.
  if (gap > longest_gap && (gap > 1 || std::isnan(gap_start->value))) figures.diverged_step = gap_start->step;
  return figures;
}

// The result does not depend on the breaks, which differ with the saves that existed when the log was read.
std::vector<Point> Curve::points_to_show(std::size_t most) const {
  const std::size_t cells = count_cells(stretches, width);
  const std::size_t buckets = width <= 1 && cells <= most ? cells : std::min(cells, most / 2);
  std::vector<Point> points;
  for (std::size_t i = 0, cell = 0; i < stretches.size(); ++i) {
    const Stretch& one = stretches[i];
    if (i > 0 && cell_of(one.first.step, width) != cell_of(stretches[i - 1].first.step, width)) ++cell;
    if (cell * buckets / cells == points.size() / 2) points.insert(points.end(), {one.first, one.first});
    widen_extremes(points[points.size() - 2], points.back(), one);
  }
  points.insert(points.end(), {first(), last()});
  const auto first_bad = std::ranges::find_if(stretches, [](const Stretch& one) { return !one.bad.is_finite(); });
  if (first_bad != stretches.end()) points.push_back(first_bad->bad);
  const auto last_finite = std::find_if_not(stretches.rbegin(), stretches.rend(), std::mem_fn(&Stretch::is_all_bad));
  if (last_finite != stretches.rend()) points.push_back(last_finite->last);
  if (last_finite != stretches.rend() && last_finite != stretches.rbegin()) points.push_back(last_finite.base()->first);
  std::ranges::sort(points, {}, &Point::step);
  points.erase(std::ranges::unique(points, {}, &Point::step).begin(), points.end());
  return points;
}

bool names_the_epoch(std::string_view name) { return words::kEpochOfLog.has(lowercase(name)); }

bool names_a_validation(std::string_view name) { return words::kHeldOut.has_word_of(name); }

bool names_a_rating(std::string_view name) {
  const std::vector<std::string> words = words_of(name);
  return words::kHeldOut.has_any(words) || words::kMetric.has_any(words) || words::kLoss.has_any(words);
}

Overlap overlap_of(const Curves& earlier, const Curves& later) {
  const std::optional<Restart> restart = find_restart(earlier, later);
  return !restart ? Overlap::none : restart->is_anew ? Overlap::anew : Overlap::resumed;
}

std::vector<std::int64_t> overlay(Curves& curves, Curves later) {
  std::vector<std::int64_t> wanted;
  const std::optional<Restart> restart = find_restart(curves, later);
  const bool has_restarted = restart && rates_the_training(restart->name);
  if (has_restarted) drop_abandoned_points(curves, later, *restart, wanted);
  for (auto& [name, curve] : later) {
    const auto [old, is_new] = curves.try_emplace(name);
    if (is_new) {
      old->second = std::move(curve);
    } else {
      overlay_curve(old->second, name, std::move(curve), has_restarted, wanted);
    }
  }
  return wanted;
}

void rewrite_point(Curve& curve, std::string_view name, const Stretch& point) {
  const auto has_the_value = [&](const Stretch& one) { return is_same_value(one.low.value, point.last.value); };
  if (!point.last.is_finite() || !names_a_validation(name) || std::ranges::none_of(curve.stretches, has_the_value))
    curve.put(point);
}

void purge(Curves& curves, std::int64_t step) {
  for (auto& [name, curve] : curves) curve.cut_from(step);
  std::erase_if(curves, [](const auto& named) { return named.second.stretches.empty(); });
}

}  // namespace ckptdb::model
