#include "model/experiments/alignments.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <set>
#include <tuple>

#include "model/experiments/log_match.h"
#include "model/frameworks.h"
#include "util/location.h"

namespace ckptdb::model {
namespace {

using By = Alignment::By;
using Numbers = std::vector<std::int64_t>;

// No job counts this far, and sums of smaller numbers cannot overflow.
constexpr std::int64_t kLargestCount = std::int64_t{1} << 53;

// One number for each save, or nothing if any save lacks it.
template <typename Get>
Numbers numbers_of(SaveSeries saves, const Get& get) {
  Numbers numbers;
  for (const SaveFacts* save : saves) {
    const Amount number = get(*save);
    if (!number || *number < 0 || *number > kLargestCount) return {};
    numbers.push_back(*number);
  }
  return numbers;
}

Numbers sorted(Numbers numbers, std::int64_t offset = 0) {
  std::ranges::sort(numbers);
  for (std::int64_t& number : numbers) number += offset;
  return numbers;
}

Amount recorded_epoch(const SaveFacts& save) {
  const std::optional<double> epoch = save.counters.epoch;
  return epoch && *epoch == std::floor(*epoch) && *epoch < 1e15 ? Amount(static_cast<std::int64_t>(*epoch))
                                                                : std::nullopt;
}

// Whether `b` is `a` times a constant, plus a constant if `may_shift`.
bool is_linear(const Numbers& a, const Numbers& b, bool may_shift) {
  const auto [low, high] = std::ranges::minmax_element(a);
  const auto real = [](std::int64_t number) { return static_cast<double>(number); };
  const double x = may_shift ? real(*low) : 0;
  const double y = may_shift ? real(b[low - a.begin()]) : 0;
  if (real(*high) == x) return false;
  const double slope = (real(b[high - a.begin()]) - y) / (real(*high) - x);
  for (std::size_t i = 0; i < a.size(); ++i) {
    if (std::abs(y + slope * (real(a[i]) - x) - real(b[i])) >
        std::max(may_shift ? 0 : 1.0, 0.02 * std::min(slope, real(b[i]))))
      return false;
  }
  return slope > 0;
}

class Aligner {
 public:
  Aligner(SaveSeries saves, const Grid& grid) : saves_(saves), grid_(grid), logged_{grid.axis, grid.first, grid.last} {
    const auto named = [](bool wants_epochs) {
      return [=](const SaveFacts& save) {
        if (wants_epochs && save.epoch_in_name) return save.epoch_in_name;
        return save.step_unit == (wants_epochs ? StepUnit::step : StepUnit::epoch) ? std::nullopt : save.step;
      };
    };
    steps_ = numbers_of(saves, [](const SaveFacts& save) { return save.counters.global_step; });
    updates_ = numbers_of(saves, [](const SaveFacts& save) { return save.counters.updates; });
    epochs_ = numbers_of(saves, recorded_epoch);
    named_steps_ = numbers_of(saves, named(false));
    // A counter that stands still while the names go on counts something else.
    const bool have_numbers = std::ranges::all_of(saves, [](const SaveFacts* save) { return save->step.has_value(); });
    for (Numbers* counts : {&steps_, &updates_}) {
      if (have_numbers && saves.size() > 1 &&
          std::ranges::count(*counts, counts->empty() ? 0 : counts->front()) == std::ssize(saves))
        counts->clear();
    }
    has_recorded_epochs_ = !epochs_.empty();
    if (epochs_.empty() && (named_steps_.empty() || named_steps_ != steps_)) epochs_ = numbers_of(saves, named(true));
    if (has_recorded_epochs_ && !named_steps_.empty() && saves.front()->step_unit != StepUnit::step &&
        std::abs(named_steps_.front() - epochs_.front()) <= 1)
      named_steps_.clear();
    is_lightning_ = saves.front()->framework == kLightning;
  }

  std::vector<Alignment> list() && {
    if (grid_.axis != Axis::epochs) add_by_steps();
    if (saves_.front()->framework == kTrainer && !steps_.empty()) return std::move(found_);
    if (!epochs_.empty() && are_at_ends_of_epochs()) {
      for (const int offset : {0, -1, 1}) {
        if (grid_.epochs != nullptr) add_by_logged_epoch(offset);
        if (grid_.epochs == nullptr && (grid_.axis != Axis::steps || epochs_ == named_steps_)) add_by_epoch(offset);
      }
      if (grid_.epochs == nullptr) add_by_count();
    }
    add_by_time();
    return std::move(found_);
  }

 private:
  [[nodiscard]] std::string_view series() const { return name_of(saves_.front()->series); }

  [[nodiscard]] const Numbers& any_steps() const {
    return !steps_.empty() ? steps_ : saves_.front()->step_unit == StepUnit::step ? named_steps_ : updates_;
  }

  // A curve with a point at every number is by epoch, if it is short and the saves know of epochs.
  [[nodiscard]] bool looks_like_epochs(std::int64_t highest) const {
    const Curve& lead = grid_.lead();
    return grid_.axis == Axis::unstated && (has_recorded_epochs_ || saves_.front()->step_unit == StepUnit::epoch) &&
           grid_.last < 1000 && grid_.first >= 0 && lead.count() == grid_.last - grid_.first + 1 &&
           std::abs(grid_.last - highest) > 1;
  }

  // None if the log or the saves have no epochs.
  [[nodiscard]] std::optional<bool> agrees_with_epochs(const Alignment& alignment) const {
    int balance = 0;
    bool has_any = false;
    for (std::size_t i = 0; i < saves_.size() && grid_.epochs != nullptr && has_recorded_epochs_; ++i) {
      const std::optional<Stretch> at = grid_.epochs->last_between(alignment.ranges[i]->from, alignment.ranges[i]->to);
      if (!at) continue;
      const double ahead = std::floor(at->last.value) - static_cast<double>(epochs_[i]);
      balance += ahead == 0 || ahead == -1 || (ahead == 1 && !is_lightning_) ? 1 : -1;
      has_any = true;
    }
    return has_any ? std::optional(balance > 0) : std::nullopt;
  }

  // Lightning logs a step before it counts it, and logs a later test of any save at the count itself.
  Alignment at_steps(By by, const Numbers& steps) const {
    Alignment alignment{by};
    for (std::size_t i = 0; i < steps.size(); ++i) {
      const std::int64_t named =
          named_steps_.empty() || std::abs(named_steps_[i] - steps[i]) > 1 ? steps[i] : named_steps_[i];
      const bool is_one_before =
          is_lightning_ && (grid_.lead().count() == 1 || grid_.lead().last_between(steps[i] - 1, steps[i] - 1) ||
                            grid_.axis == Axis::steps);
      alignment.ranges.emplace_back(
          Alignment::Range{std::max(steps[i], named) - 1, is_one_before ? steps[i] - 1 : std::max(steps[i], named)});
    }
    return alignment;
  }

  void add_by_step(const Numbers& steps, bool is_recorded, bool is_in_doubt) {
    const Numbers ordered = sorted(steps);
    const bool are_global =
        kCountsGlobalSteps.has(saves_.front()->framework) || (is_recorded && !is_in_doubt && grid_.axis == Axis::steps);
    const std::string_view name = is_recorded ? "step" : series();
    const LogMatch match =
        match_between({is_in_doubt ? "iter" : name, ordered, saves_.front()->step_is_certain, are_global}, logged_);
    Alignment alignment = at_steps(By::step, steps);
    const std::optional<bool> agrees = agrees_with_epochs(alignment);
    alignment.is_shown = match != LogMatch::not_shown && !looks_like_epochs(ordered.back()) &&
                         (!has_other_count() || agrees || !is_lightning_);
    // A log that ends with the last save, at a much higher number, counts more finely.
    const std::int64_t pace_ms = (saves_.back()->time_ms - saves_.front()->time_ms) / std::ssize(saves_);
    if (!kCountsGlobalSteps.has(saves_.front()->framework) && pace_ms >= kMinuteMs &&
        grid_.last / 3 * 2 > ordered.back() && grid_.lead().last().time_ms == 0 &&
        std::abs(grid_.modified_ms - saves_.back()->time_ms) <= pace_ms / 10)
      alignment.is_shown = false;
    for (std::size_t i = 0; i < steps.size() && match == LogMatch::same_number; ++i)
      alignment.ranges[i] = {steps[i], steps[i]};
    const bool may_be_epochs = !is_recorded && epochs_ == named_steps_ && !alignment.is_shown && is_dense(ordered);
    if (agrees != false && !may_be_epochs) found_.push_back(std::move(alignment));
  }

  static std::int64_t highest(const Numbers& numbers) { return *std::ranges::max_element(numbers); }

  // With several optimizers, a save counts the steps of them all, and a log may count batches.
  [[nodiscard]] bool has_other_count() const {
    const Numbers& steps = !steps_.empty() ? steps_ : named_steps_;
    return !updates_.empty() && (steps.empty() || highest(steps) / 3 * 2 > highest(updates_));
  }

  // Where a name and a counter disagree, the log may count as either does.
  void add_by_steps() {
    const bool is_in_doubt = !steps_.empty() && !named_steps_.empty() && saves_.front()->step_is_certain &&
                             std::abs(named_steps_.back() - steps_.back()) > 1;
    if (!steps_.empty()) add_by_step(steps_, true, is_in_doubt);
    if (!named_steps_.empty() && (steps_.empty() || is_in_doubt)) add_by_step(named_steps_, false, is_in_doubt);
    if (!has_other_count() || updates_ == steps_) return;
    Alignment alignment = at_steps(By::updates, updates_);
    const std::optional<bool> agrees = agrees_with_epochs(alignment);
    const bool ends_alike = grid_.last == highest(updates_) || grid_.last == highest(updates_) - 1;
    alignment.is_shown =
        !looks_like_epochs(highest(updates_)) &&
        (is_lightning_ ? agrees.has_value()
                       : steps_.empty() && named_steps_.empty() && ends_alike && highest(updates_) > 2);
    if (agrees != false) found_.push_back(std::move(alignment));
  }

  static bool is_dense(const Numbers& ordered) { return ordered.size() > 1 && ordered[1] - ordered[0] < 4; }

  // A save in the middle of an epoch is not the model that the epoch's validation rated.
  [[nodiscard]] bool are_at_ends_of_epochs() const {
    const Numbers& steps = any_steps();
    if (steps.empty() || steps == epochs_) return true;
    if (std::set(steps.begin(), steps.end()).size() == 1)
      return saves_.front()->step_unit != StepUnit::step || saves_.front()->epoch_in_name;
    Numbers next = epochs_;
    for (std::int64_t& epoch : next) ++epoch;
    return is_linear(epochs_, steps, false) || is_linear(next, steps, false) ||
           (&steps == &updates_ && !has_twice(epochs_));
  }

  static bool has_twice(const Numbers& numbers) {
    return std::set(numbers.begin(), numbers.end()).size() < numbers.size();
  }

  [[nodiscard]] bool shows_offset(int offset, const LoggedNumbers& logged) const {
    const Numbers ordered = sorted(epochs_, offset);
    // Steps show whether the saves count epochs from 0 or 1, and the first training loss shows it of the log.
    const Numbers& steps = any_steps();
    if (logged.axis == grid_.axis && grid_.first_trained && steps.size() > 1 && steps != epochs_ &&
        !has_twice(epochs_)) {
      Numbers next = epochs_;
      for (std::int64_t& epoch : next) ++epoch;
      const bool is_from_one = is_linear(epochs_, steps, false);
      if (is_from_one != is_linear(next, steps, false)) return offset == *grid_.first_trained - (is_from_one ? 1 : 0);
    }
    if (ordered.back() != logged.last) return false;
    // The log's last row was written with the last save.
    const SaveFacts& first = *saves_.front();
    const SaveFacts& last = *saves_.back();
    const std::int64_t epoch_ms =
        (last.time_ms - first.time_ms) / std::max<std::int64_t>(ordered.back() - ordered.front(), 1);
    if (epoch_ms >= 10 * kSecondMs && grid_.lead().last().time_ms == 0 && epochs_.back() + offset == logged.last &&
        last.time_ms >= grid_.modified_ms - epoch_ms / 10 && last.time_ms <= grid_.modified_ms + epoch_ms / 10)
      return true;
    const bool is_each_epoch = ordered.size() > 1 && ordered[1] - ordered[0] == 1;
    // Saves 1, 3 and 5 may be the epochs 0, 2 and 4 of a log, or its epochs 1, 3 and 5.
    if (offset == 0 && logged.first == 0 && ordered.front() == 1) return false;
    if (offset != 0 && (logged.first != (offset < 0 ? 0 : 1) || (offset > 0 && !is_each_epoch))) return false;
    return match_between({"epoch", ordered}, logged) != LogMatch::not_shown;
  }

  void add_by_epoch(int offset) {
    Alignment alignment{By::epoch, offset, grid_.axis != Axis::steps && shows_offset(offset, logged_)};
    for (const std::int64_t epoch : epochs_)
      alignment.ranges.emplace_back(Alignment::Range{epoch + offset, epoch + offset});
    found_.push_back(std::move(alignment));
  }

  void add_by_logged_epoch(int offset) {
    const std::vector<Stretch>& logged = grid_.epochs->stretches;
    const auto whole = [](double epoch) {
      return std::abs(epoch) < 1e15 ? static_cast<std::int64_t>(std::floor(epoch)) : -2;
    };
    std::map<std::int64_t, Alignment::Range> ranges;
    for (const Stretch& one : logged) {
      if (whole(one.first.value) != whole(one.last.value)) return;
      ranges.try_emplace(whole(one.first.value), Alignment::Range{one.first.step, 0}).first->second.to = one.last.step;
    }
    const LoggedNumbers span{Axis::epochs, ranges.begin()->first, ranges.rbegin()->first};
    Alignment alignment{By::logged_epoch, offset, is_lightning_ ? has_recorded_epochs_ : shows_offset(offset, span)};
    if (is_lightning_ && offset != 0) return;
    for (std::size_t i = 0; i < epochs_.size(); ++i) {
      const auto range = ranges.find(epochs_[i] + offset);
      const bool is_at_end =
          range != ranges.end() && (!is_lightning_ || steps_.empty() || range->second.to < 0 ||
                                    range->second.to > kLargestCount || steps_[i] % (range->second.to + 1) == 0);
      alignment.ranges.push_back(is_at_end ? std::optional(range->second) : std::nullopt);
    }
    found_.push_back(std::move(alignment));
  }

  // A job that validates after each epoch has as many validations as epochs.
  void add_by_count() {
    const Curve& lead = grid_.lead();
    const std::int64_t count = std::ssize(lead.stretches);
    if (!grid_.is_validated() || grid_.axis == Axis::epochs || count < 2 || lead.first().step < 2 ||
        lead.last().step > kLargestCount)
      return;
    Numbers places;
    Numbers steps;
    for (const Stretch& one : lead.stretches) {
      places.push_back(std::ssize(places) + 1);
      steps.push_back(one.last.step);
    }
    if (!is_linear(places, steps, false)) return;
    for (const int offset : {0, 1}) {
      Alignment alignment{By::count, offset, shows_offset(offset, {Axis::epochs, 1, count})};
      for (const std::int64_t epoch : epochs_) {
        const std::int64_t place = epoch + offset;
        const bool exists = place >= 1 && place <= count;
        alignment.ranges.push_back(exists ? std::optional(Alignment::Range{steps[place - 1], steps[place - 1]})
                                          : std::nullopt);
      }
      found_.push_back(std::move(alignment));
    }
  }

  // Each save was written within moments of one validation, and their numbers rise together.
  void add_by_time() {
    const Curve& lead = grid_.lead();
    if (!grid_.is_validated() || lead.last().time_ms == 0) return;
    Alignment alignment{By::time};
    Numbers steps;
    for (const SaveFacts* save : saves_) {
      const auto distance = [&](const Stretch& one) { return std::abs(one.last.time_ms - save->time_ms); };
      const Stretch& nearest = *std::ranges::min_element(lead.stretches, {}, distance);
      const std::int64_t spacing = spacing_ms(lead, nearest.last.step);
      if (spacing < 10 * kSecondMs || distance(nearest) > spacing / (saves_.size() > 1 ? 10 : 30) ||
          nearest.last.step < 0)
        return;
      steps.push_back(nearest.last.step);
      alignment.ranges.emplace_back(Alignment::Range{steps.back(), steps.back()});
    }
    const Numbers& own = !steps_.empty() ? steps_ : named_steps_;
    if (!own.empty() && own != epochs_) {
      // Saves that count steps need the times only if the log counts in quite another unit.
      const double ratio = static_cast<double>(steps.back() + 1) / static_cast<double>(own.back() + 1);
      if (saves_.size() < 2 || !is_linear(own, steps, true) || (ratio > 0.7 && ratio < 1.4)) return;
    } else if (!epochs_.empty() && !is_linear(epochs_, steps, true) &&
               std::ranges::count(steps, steps.front()) < std::ssize(steps)) {
      return;
    }
    found_.push_back(std::move(alignment));
  }

  SaveSeries saves_;
  const Grid& grid_;
  LoggedNumbers logged_;
  Numbers steps_;  // Each of these is empty unless all the saves have it.
  Numbers updates_;
  Numbers epochs_;
  Numbers named_steps_;
  bool has_recorded_epochs_ = false;
  bool is_lightning_ = false;
  std::vector<Alignment> found_;
};

// An event file may have one curve by step and another by epoch, so only a point at the same step shows a shared unit.
const Curve* epochs_for(const Grid& grid, const Curves& curves) {
  const Curve* best = nullptr;
  for (const auto& [name, curve] : curves) {
    if (!curve.is_epoch || curve.axis != grid.axis || grid.axis == Axis::epochs) continue;
    const bool is_in_step =
        grid.axis == Axis::steps || (curve.last_between(grid.last, grid.last) && grid.last >= curve.last().step / 2);
    if (is_in_step && (best == nullptr || curve.count() > best->count())) best = &curve;
  }
  return best;
}

}  // namespace

std::vector<Grid> grids_of(const Curves& curves) {
  std::map<std::tuple<Axis, std::int64_t, std::int64_t, std::int64_t>, Grid> by_shape;
  const auto epochs = curves.find("epoch");
  for (const auto& named : curves) {
    const Curve& curve = named.second;
    // MMEngine puts the epoch under `step` in the rows of its validations.
    const bool is_by_epoch = epochs != curves.end() && curve.axis == Axis::steps &&
                             epochs->second.axis == Axis::steps && &curve != &epochs->second && curve.count() > 1 &&
                             static_cast<double>(curve.last().step) <= epochs->second.last().value + 1 &&
                             curve.last().step < epochs->second.last().step / 10;
    const Axis axis = is_by_epoch ? Axis::epochs : curve.axis;
    const bool is_stated = axis != Axis::unstated;
    Grid& grid = by_shape[{axis, is_stated ? 0 : curve.first().step, is_stated ? 0 : curve.last().step,
                           is_stated ? 0 : curve.count()}];
    grid.axis = axis;
    grid.first = grid.curves.empty() ? curve.first().step : std::min(grid.first, curve.first().step);
    grid.last = grid.curves.empty() ? curve.last().step : std::max(grid.last, curve.last().step);
    grid.curves.push_back(&named);
    const bool is_training = names_a_rating(named.first) && !names_a_validation(named.first);
    if (curve.axis == Axis::epochs && is_training && (curve.first().step == 0 || curve.first().step == 1) &&
        curve.count() - 1 + curve.first().step == curve.last().step && !grid.first_trained)
      grid.first_trained = curve.first().step;
  }
  std::vector<Grid> grids;
  for (auto& [shape, grid] : by_shape) {
    if (grid.first < -kLargestCount || grid.last > kLargestCount) continue;
    std::vector<std::pair<std::tuple<bool, bool, std::int64_t>, const Curves::value_type*>> ranked;
    for (const Curves::value_type* one : grid.curves)
      ranked.emplace_back(std::tuple(one->second.count() < 2, !names_a_validation(one->first), one->second.count()),
                          one);
    std::ranges::stable_sort(ranked, {}, &decltype(ranked)::value_type::first);
    std::ranges::transform(ranked, grid.curves.begin(), &decltype(ranked)::value_type::second);
    grid.epochs = epochs_for(grid, curves);
    grids.push_back(std::move(grid));
  }
  std::ranges::stable_sort(grids, std::greater(), &Grid::is_validated);
  return grids;
}

std::vector<Alignment> alignments_of(SaveSeries saves, const Grid& grid) { return Aligner(saves, grid).list(); }

std::int64_t spacing_ms(const Curve& curve, std::int64_t step) {
  const Stretch* at = curve.up_to(step);
  if (at == nullptr || curve.width > 1 || at->last.time_ms == 0) return 0;
  std::int64_t least = INT64_MAX;
  if (at != &curve.stretches.front()) least = at->last.time_ms - std::prev(at)->last.time_ms;
  if (at != &curve.stretches.back()) least = std::min(least, std::next(at)->last.time_ms - at->last.time_ms);
  return least == INT64_MAX ? 0 : std::max<std::int64_t>(least, 0);
}

}  // namespace ckptdb::model
