#include "model/experiments/matching.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <functional>
#include <map>
#include <ranges>
#include <set>
#include <tuple>

#include "model/experiments/alignments.h"
#include "model/experiments/names.h"
#include "model/frameworks.h"
#include "util/location.h"
#include "util/text.h"
#include "util/words.h"

namespace ckptdb::model {
namespace {

using By = Alignment::By;

constexpr std::size_t kMostCurvesTested = 32;
constexpr std::int64_t kShortestSpacingMs = 2 * kSecondMs;

constexpr auto kWhyMatched = std::to_array<std::string_view>({
    "The log counts the same steps as the save, and has values at its step or the one before.",
    "The log counts the updates of the save's optimizer.",
    "The log counts epochs, and a score, the times or the first and last epochs show where they start.",
    "The log gives the epoch of each step, and a score, the times or the first and last epochs show where they start.",
    "The log has one validation for each epoch.",
    "The log's other curves show the save's step.",
    "The save was written within moments of a validation.",
});

// A logged value may have been rounded to a few decimals.
bool is_equal_score(double own, double logged) {
  double tolerance = 2e-6 * std::abs(own);
  for (const double scale : {1e6, 1e5, 1e4, 1e3, 1e2}) {
    if (std::abs(logged * scale - std::round(logged * scale)) < 1e-7) tolerance = std::max(tolerance, 0.51 / scale);
  }
  return std::abs(own - logged) <= tolerance;
}

// What one save's scores and time say about one range of steps.
struct Test {
  bool has_equal_score = false;
  bool has_other_score = false;
  std::optional<bool> is_on_time{};  // The save was written at the point's time, and not at a neighbour's.
  bool is_on_the_dot = false;        // So near that a job which ran beside it would hardly have saved then.
  bool is_far = false;               // The save was written long before or after the log passed that step.
};

struct Tested {
  Alignment alignment;
  std::vector<Test> tests{};
  bool has_one_near = false;  // If no save is on time, the two clocks may differ.

  [[nodiscard]] std::int64_t count(bool Test::* flag) const { return std::ranges::count(tests, true, flag); }
  [[nodiscard]] bool is_refuted_by_scores() const {
    return count(&Test::has_equal_score) == 0 && count(&Test::has_other_score) > 0;
  }
  [[nodiscard]] bool is_on_time() const {
    const std::int64_t near = std::ranges::count(tests, std::optional(true), &Test::is_on_time);
    return near > 0 && near >= 3 * std::ranges::count(tests, std::optional(false), &Test::is_on_time) &&
           2 * near >= std::ssize(tests);
  }
};

class SeriesMatcher {
 public:
  // `known` holds the ways that other series of the experiment have shown, which a lone `best.pt` or `last.pt` follows.
  using Known = std::set<std::tuple<const Grid*, By, int>>;

  SeriesMatcher(SaveSeries saves, const Joined& logs, bool is_contested, Known& known, Matches& matches)
      : saves_(saves),
        logs_(logs),
        is_contested_(is_contested),
        known_(known),
        matches_(matches),
        anchors_(saves.size()) {
    if (saves.size() > 1) save_spacing_ms_ = (saves.back()->time_ms - saves.front()->time_ms) / (std::ssize(saves) - 1);
  }

  void match(const Grid& grid) {
    std::vector<Tested> all;
    for (Alignment& alignment : alignments_of(saves_, grid)) all.push_back(test(std::move(alignment), grid));
    if (anchor_grid_ != nullptr && grid.axis == anchor_grid_->axis)
      all.push_back(test({By::other_curves, 0,
                          grid.last == anchor_grid_->last && grid.last > 2 * anchor_grid_->lead().count(), anchors_},
                         grid));
    const std::vector<const Tested*> chosen = choose(all, grid);
    const bool is_doubted = (is_contested_ && !ends_with_log(grid)) || is_of_another_time(grid) ||
                            (!chosen.empty() && is_of_another_job(*chosen.front(), grid));
    for (const Tested* one : chosen) {
      if (saves_.front()->counters.epoch) known_.emplace(&grid, one->alignment.by, one->alignment.offset);
    }
    const bool sets_anchors = anchor_grid_ == nullptr && !chosen.empty() && grid.is_validated();
    if (sets_anchors) anchor_grid_ = &grid;
    for (std::size_t i = 0; i < saves_.size() && !chosen.empty(); ++i) {
      if (!is_left_from_earlier_attempt(i, grid) &&
          std::ranges::all_of(chosen, [&](const Tested* one) { return may_take(*one, i, is_doubted); }))
        take(i, chosen, grid, sets_anchors);
    }
  }

 private:
  [[nodiscard]] Tested test(Alignment alignment, const Grid& grid) const {
    Tested tested{std::move(alignment), std::vector<Test>(saves_.size())};
    for (std::size_t i = 0; i < saves_.size(); ++i) {
      const std::optional<Alignment::Range>& range = tested.alignment.ranges[i];
      if (!range) continue;
      test_scores(*saves_[i], *range, grid, tested.tests[i]);
      test_time(*saves_[i], *range, grid, tested.tests[i]);
      tested.has_one_near |= tested.tests[i].is_on_time == true;
    }
    return tested;
  }

  // A score under a name such as `metric` can confirm a point, but not refute one.
  static void test_scores(const SaveFacts& save, Alignment::Range range, const Grid& grid, Test& test) {
    if (save.scores.empty()) return;
    for (const Curves::value_type* named : grid.curves | std::views::take(kMostCurvesTested)) {
      const std::optional<Stretch> point = named->second.last_between(range.from, range.to);
      if (!point || !point->last.is_finite() || named->second.is_epoch) continue;
      for (const auto& [name, score] : save.scores) {
        const bool is_same = is_same_metric(name, named->first);
        const bool is_round = std::abs(score * 200 - std::round(score * 200)) < 1e-6;
        const bool is_equal = is_same ? is_equal_score(score, point->last.value)
                                      : std::abs(score - point->last.value) <= 2e-6 * std::abs(score);
        if (is_equal && !is_round && names_a_rating(named->first)) test.has_equal_score = true;
        if (!is_equal && is_same && names_a_validation(name) && names_a_rating(name) &&
            std::abs(score - point->last.value) > 1e-4 * std::abs(score))
          test.has_other_score = true;
      }
    }
  }

  void test_time(const SaveFacts& save, Alignment::Range range, const Grid& grid, Test& test) const {
    const Curve& lead = grid.lead();
    const Stretch* before = lead.up_to(range.to);
    if (before == nullptr || before->last.time_ms == 0) return;
    const std::int64_t spacing = spacing_ms(lead, range.to);
    if (before->last.step >= range.from && spacing >= kShortestSpacingMs)
      test.is_on_time = std::abs(save.time_ms - before->last.time_ms) <= spacing / (grid.is_of_evaluation ? 30 : 5);
    test.is_on_the_dot = test.is_on_time == true && std::abs(save.time_ms - before->last.time_ms) <= spacing / 50;
    const Stretch& after =
        before == &lead.stretches.back() || before->last.step >= range.from ? *before : *std::next(before);
    const std::int64_t margin = std::max(spacing, save_spacing_ms_) / 2 + kShortestSpacingMs;
    test.is_far = save.time_ms < before->first.time_ms - margin || save.time_ms > after.last.time_ms + margin;
  }

  // Scores decide first, then the counters that a save records, and then times and the ends of the two sequences.
  [[nodiscard]] std::vector<const Tested*> choose(const std::vector<Tested>& all, const Grid& grid) const {
    std::vector<const Tested*> left;
    for (const Tested& one : all) {
      if (!one.is_refuted_by_scores()) left.push_back(&one);
    }
    const auto keep_if_any = [&](const auto& is_kept) {
      const bool has_any = std::ranges::any_of(left, is_kept);
      if (has_any) std::erase_if(left, std::not_fn(is_kept));
      return has_any;
    };
    std::int64_t most = 0;
    for (const Tested* one : left) most = std::max(most, one->count(&Test::has_equal_score));
    keep_if_any([&](const Tested* one) { return one->count(&Test::has_equal_score) == most; });

    const auto is_shown = [&](const Tested* one) {
      const Alignment& way = one->alignment;
      const bool follows = (saves_.size() == 1 || !saves_.front()->step) && saves_.front()->counters.epoch &&
                           way.by != By::time && way.by != By::other_curves;
      return way.is_shown || (follows && known_.contains({&grid, way.by, way.offset}));
    };
    const bool has_true_times = std::ranges::any_of(left, &Tested::is_on_time);
    const auto is_sure = [&](const Tested* one) {
      const bool is_off = has_true_times && !one->is_on_time() && 2 * one->count(&Test::is_far) > std::ssize(saves_);
      return one->alignment.counts_steps() && is_shown(one) && !is_off;
    };
    if (std::ranges::count_if(left, is_sure) == 1 && keep_if_any(is_sure)) return left;
    if (has_true_times) {
      const auto is_by_epoch = [&](const Tested* one) {
        return one->alignment.is_shown && !one->alignment.counts_steps();
      };
      const bool were_ends_shown = std::ranges::any_of(left, is_by_epoch);
      keep_if_any(std::mem_fn(&Tested::is_on_time));
      // The times and the ends disagree, so neither is believed.
      return were_ends_shown && std::ranges::none_of(left, is_shown) && most == 0 ? std::vector<const Tested*>() : left;
    }
    // A curve with many points cannot show a save's moment, but it can show that the two count alike.
    const auto keeps_pace = [&](const Tested* one) {
      return (one->alignment.counts_steps() || one->alignment.by == By::other_curves) &&
             save_spacing_ms_ >= kMinuteMs && grid.lead().last().time_ms != 0 &&
             grid.lead().count() >= 2 * std::ssize(saves_) && one->count(&Test::is_far) == 0 &&
             grid.last > 4 * grid.lead().count() / 3;
    };
    return keep_if_any(is_shown) || keep_if_any(keeps_pace) || most > 0 ? left : std::vector<const Tested*>();
  }

  // A log that has no times, and was last written days from the saves, may be another job's.
  [[nodiscard]] bool is_of_another_time(const Grid& grid) const {
    if (grid.lead().last().time_ms != 0 || grid.modified_ms == 0 || save_spacing_ms_ < kMinuteMs) return false;
    const SaveFacts& last = *saves_.back();
    const std::int64_t margin = kDayMs + 10 * (last.time_ms - saves_.front()->time_ms);
    const Amount before = saves_[saves_.size() - 2]->step;
    const bool goes_on = last.step && before && grid.last - *last.step >= *last.step - *before;
    const auto is_past_log = [&](const SaveFacts* save) {
      return save->step > grid.last + 1 && save->time_ms + save_spacing_ms_ < grid.modified_ms;
    };
    const bool ends_short =
        grid.axis == Axis::steps && std::ranges::count_if(saves_, is_past_log) >= 2 && is_past_log(&last);
    return ends_short || saves_.front()->time_ms > grid.modified_ms + margin ||
           (goes_on && grid.modified_ms > last.time_ms + margin);
  }

  // A log that has no times was last written with the last save of this series.
  [[nodiscard]] bool ends_with_log(const Grid& grid) const {
    return grid.lead().last().time_ms == 0 && save_spacing_ms_ >= kMinuteMs &&
           std::abs(grid.modified_ms - saves_.back()->time_ms) <= save_spacing_ms_ / 50;
  }

  // Saves that are far from their points were either copied, which has a pace of its own, or written by another job.
  [[nodiscard]] bool is_of_another_job(const Tested& tested, const Grid& grid) const {
    const auto& [first, last] = std::tie(tested.alignment.ranges.front(), tested.alignment.ranges.back());
    if (save_spacing_ms_ < kMinuteMs || grid.is_of_evaluation ||
        2 * tested.count(&Test::is_far) <= std::ssize(saves_) || !first || !last)
      return false;
    const Stretch* from = grid.lead().up_to(first->to);
    const Stretch* to = grid.lead().up_to(last->to);
    // A later job in the same directory would have overwritten the saves, so an earlier save shows a shifted clock.
    if (from == nullptr || to == nullptr ||
        (logs_.times.at(to->log).is_inside && saves_.back()->time_ms < to->last.time_ms))
      return false;
    const std::int64_t logged_ms = to->last.time_ms - from->last.time_ms;
    const std::int64_t saved_ms = saves_.back()->time_ms - saves_.front()->time_ms;
    return logged_ms > saved_ms * 4 / 5 && logged_ms < saved_ms * 5 / 4;
  }

  // A rerun overwrites the log and its first saves, and leaves the later saves of the run before it.
  [[nodiscard]] bool is_left_from_earlier_attempt(std::size_t place, const Grid& grid) const {
    const SaveFacts& save = *saves_[place];
    const SaveFacts& newest = *saves_.back();
    return grid.lead().last().time_ms == 0 && newest.step &&
           std::tie(newest.epoch_in_name, newest.step) < std::tie(save.epoch_in_name, save.step) &&
           newest.time_ms > save.time_ms + kSkewMs && grid.modified_ms + kSkewMs > newest.time_ms;
  }

  [[nodiscard]] static bool may_take(const Tested& tested, std::size_t save, bool is_doubted) {
    const Test& test = tested.tests[save];
    if (test.has_equal_score) return true;
    if (!tested.alignment.ranges[save] || test.has_other_score) return false;
    if (is_doubted) return test.is_on_the_dot && tested.is_on_time();
    return !tested.is_on_time() || (tested.alignment.counts_steps() ? !test.is_far : test.is_on_time != false);
  }

  // Such a point is of a later attempt, or of a later step.
  [[nodiscard]] bool is_later_than_save(const Stretch& point, const Curve& curve, const SaveFacts& save) const {
    const std::int64_t started_ms = logs_.times.at(point.log).started_ms;
    if (started_ms == 0) return false;
    // A validation may follow the save that it rates, and take a good part of the interval.
    const std::int64_t margin = std::max(
        kSkewMs, std::min(spacing_ms(curve, point.last.step), save_spacing_ms_ > 0 ? save_spacing_ms_ : kDayMs) / 2);
    return save.time_ms + kSkewMs < started_ms || save.time_ms + margin < point.last.time_ms;
  }

  void take(std::size_t save, const std::vector<const Tested*>& chosen, const Grid& grid, bool sets_anchors) {
    const bool clocks_agree = chosen.front()->has_one_near;
    for (const Curves::value_type* named : grid.curves) {
      const auto point_by = [&](const Tested* one) {
        const std::optional<Alignment::Range>& range = one->alignment.ranges[save];
        std::optional<Stretch> point = range ? named->second.last_between(range->from, range->to) : std::nullopt;
        // Of several points in one epoch, only a validation or the very last one stands for the epoch's end.
        const bool is_early = point && one->alignment.by == By::logged_epoch && point->last.step != range->to &&
                              named->second.last_between(range->from, point->last.step - 1) &&
                              !names_a_validation(named->first);
        return is_early ? std::nullopt : point;
      };
      const std::optional<Stretch> point = point_by(chosen.front());
      const auto agrees = [&](const Tested* one) {
        const std::optional<Stretch> other = point_by(one);
        return other && other->last.step == point->last.step;
      };
      if (!point || !std::ranges::all_of(chosen, agrees)) continue;
      if (clocks_agree && is_later_than_save(*point, named->second, *saves_[save])) continue;
      matches_.metrics.push_back({saves_[save]->id, named->first, point->last.value, point->log, point->last.step});
      matches_.why.try_emplace(saves_[save]->id,
                               kWhyMatched.at(static_cast<std::size_t>(chosen.front()->alignment.by)));
      if (sets_anchors && named == grid.curves.front()) anchors_[save] = {point->last.step, point->last.step};
    }
  }

  SaveSeries saves_;
  const Joined& logs_;
  bool is_contested_;
  Known& known_;
  Matches& matches_;
  std::int64_t save_spacing_ms_ = 0;
  const Grid* anchor_grid_ = nullptr;  // The first validations that the saves were matched to, and the steps there.
  std::vector<std::optional<Alignment::Range>> anchors_;
};

// The Trainer's final model records no step. It is the best save if the Trainer was to load that, and else the last.
Amount step_of_final_model(const ExperimentFacts& experiment, const SaveFacts& model) {
  const auto number = [](const Settings& settings, std::string_view name) -> Amount {
    const std::optional<double> value = number_in(settings, name);
    return value && *value >= 0 && *value < 1e15 ? Amount(static_cast<std::int64_t>(*value)) : std::nullopt;
  };
  const auto is_later = [&](const SaveFacts& save) {
    return save.step_is_certain && save.time_ms > model.time_ms + kMinuteMs;
  };
  if (!experiment.trainer_state || std::ranges::any_of(experiment.saves, is_later)) return std::nullopt;
  const Settings& state = *experiment.trainer_state;
  for (const Config& config : experiment.saved) {
    const Amount loads_best = number(*config.settings, "load_best_model_at_end");
    if (!loads_best) continue;
    if (number(state, "global_step") != number(state, "max_steps") && number(state, kTrainerHasStopped) != 1)
      return std::nullopt;
    if (*loads_best != 1) return number(state, "global_step");
    // Older versions record only the path of the best save.
    const auto best = state.find("best_model_checkpoint");
    const auto* path = best != state.end() ? std::get_if<std::string>(&best->second) : nullptr;
    const std::optional<std::string_view> step =
        path != nullptr ? match_pattern("*checkpoint-(#)", *path) : std::nullopt;
    return step ? parse_digits(*step) : number(state, "best_global_step");
  }
  return std::nullopt;
}

std::vector<Grid> timed_grids_of(const Curves& curves, const Joined& logs) {
  std::vector<Grid> grids = grids_of(curves);
  for (Grid& grid : grids) {
    const Joined::Times& times = logs.times.at(grid.lead().stretches.back().log);
    grid.modified_ms = times.modified_ms;
    grid.is_of_evaluation = times.started_ms == 0;
  }
  return grids;
}

struct NamedSeries {
  std::string name;  // Its telling name.
  std::vector<const SaveFacts*> saves;
  bool has_rival = false;  // Another job's saves lie beside it.
};

// `best.pt` and `last.pt` together show more than either does alone.
std::vector<NamedSeries> series_of(const std::vector<SaveFacts>& saves) {
  std::map<std::string_view, std::string> names;
  std::map<std::tuple<std::string, bool, bool>, NamedSeries> by_key;
  for (const SaveFacts& save : saves) {
    const auto [name, is_new] = names.try_emplace(save.series);
    if (is_new) name->second = telling_series(name_of(save.series));
    const bool is_pooled = !save.step && save.counters.epoch;
    NamedSeries& series = by_key[{is_pooled ? '/' + name->second : save.series, save.counters.global_step.has_value(),
                                  save.counters.epoch.has_value()}];
    series.name = name->second;
    series.saves.push_back(&save);
  }
  std::vector<NamedSeries> all;
  for (auto& [key, series] : by_key) all.push_back(std::move(series));
  std::ranges::stable_sort(all, std::greater(), [](const NamedSeries& one) { return one.saves.size(); });
  // A name that changes with each save, as one with a date does, makes many series of one save and no rivals.
  for (NamedSeries& one : all) {
    for (const NamedSeries& other : all | std::views::take(kMostCurvesTested)) {
      const auto repeats = [&](const SaveFacts* save) {
        return save->step == one.saves.back()->step || save->step == one.saves.front()->step;
      };
      one.has_rival |= one.name != other.name &&
                       one.saves.front()->step.has_value() == other.saves.front()->step.has_value() &&
                       std::ranges::any_of(other.saves, repeats) && !names_parts_of_one_job(one.name, other.name);
    }
  }
  return all;
}

// Two jobs that ran side by side may both seem to be on time. A value that both were given is neither's.
void drop_shared_values(std::vector<LoggedMetric>& metrics, const std::map<std::int64_t, std::string_view>& rivals) {
  const auto key_of = [](const LoggedMetric& one) { return std::tuple(one.name, one.log, one.step); };
  std::map<decltype(key_of(metrics.front())), std::set<std::string_view>> takers;
  for (const LoggedMetric& one : metrics) {
    if (rivals.contains(one.save)) takers[key_of(one)].insert(rivals.at(one.save));
  }
  std::erase_if(metrics,
                [&](const LoggedMetric& one) { return rivals.contains(one.save) && takers[key_of(one)].size() > 1; });
}

}  // namespace

Matches match_saves(const ExperimentFacts& experiment, const Joined& logs) {
  std::vector<SaveFacts> saves;
  for (SaveFacts save : experiment.saves) {
    const bool is_final_model =
        save.framework == kTrainer && !save.step_is_certain && save.location == experiment.location;
    if (is_final_model) save.counters.global_step = step_of_final_model(experiment, save);
    if (!is_final_model || save.counters.global_step) saves.push_back(std::move(save));
  }
  std::map<std::string, std::vector<Grid>> grids;
  for (const auto& [name, curves] : logs.by_series) grids[name] = timed_grids_of(curves, logs);
  if (grids.empty()) grids[""] = timed_grids_of(logs.curves, logs);

  Matches matches;
  SeriesMatcher::Known known;
  std::map<std::int64_t, std::string_view> rivals;
  const std::vector<NamedSeries> all = series_of(saves);
  for (const NamedSeries& series : all) {
    const bool has_own_log = !logs.by_series.empty();
    SeriesMatcher matcher(series.saves, logs, logs.is_contested || (series.has_rival && !has_own_log), known, matches);
    for (const Grid& grid : grids[has_own_log ? series.name : ""]) matcher.match(grid);
    for (const SaveFacts* save : series.saves) {
      if (series.has_rival) rivals.emplace(save->id, series.name);
    }
  }
  drop_shared_values(matches.metrics, rivals);
  return matches;
}

}  // namespace ckptdb::model
