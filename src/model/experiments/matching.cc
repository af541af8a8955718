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
#include "util/location.h"
#include "util/text.h"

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
    const bool is_doubted = is_contested_ || is_of_another_time(grid);
    const std::vector<const Tested*> chosen = choose(all, grid);
    for (const Tested* one : chosen) {
      if (saves_.front()->counters.epoch) known_.emplace(&grid, one->alignment.by, one->alignment.offset);
    }
    const bool sets_anchors = anchor_grid_ == nullptr && !chosen.empty() && grid.is_validated();
    if (sets_anchors) anchor_grid_ = &grid;
    for (std::size_t i = 0; i < saves_.size() && !chosen.empty(); ++i) {
      if (std::ranges::all_of(chosen, [&](const Tested* one) { return may_take(*one, i, is_doubted); }))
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
      test.is_on_time = std::abs(save.time_ms - before->last.time_ms) <= spacing / 5;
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
      const bool follows =
          saves_.size() == 1 && saves_.front()->counters.epoch && way.by != By::time && way.by != By::other_curves;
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
    if (grid.lead().last().time_ms != 0 || save_spacing_ms_ < kMinuteMs) return false;
    const SaveFacts& last = *saves_.back();
    const std::int64_t margin = kDayMs + 10 * (last.time_ms - saves_.front()->time_ms);
    const Amount before = saves_[saves_.size() - 2]->step;
    const bool goes_on = last.step && before && grid.last - *last.step >= *last.step - *before;
    return saves_.front()->time_ms > grid.modified_ms + margin || (goes_on && grid.modified_ms > last.time_ms + margin);
  }

  [[nodiscard]] static bool may_take(const Tested& tested, std::size_t save, bool is_doubted) {
    const Test& test = tested.tests[save];
    if (test.has_equal_score) return true;
    if (!tested.alignment.ranges[save] || test.has_other_score) return false;
    if (is_doubted) return test.is_on_the_dot && tested.is_on_time();
    return !tested.is_on_time() || (tested.alignment.counts_steps() ? !test.is_far : test.is_on_time != false);
  }

  void take(std::size_t save, const std::vector<const Tested*>& chosen, const Grid& grid, bool sets_anchors) {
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
      const auto times = logs_.times.find(point->log);
      // A save from before the log's job started is an earlier job's, unless all are, and the clocks differ.
      const std::int64_t started_ms = times != logs_.times.end() ? times->second.started_ms : 0;
      if (saves_[save]->time_ms + kSkewMs < started_ms && logs_.last_saved_ms > started_ms) continue;
      matches_.metrics.push_back({saves_[save]->id, named->first, point->last.value, point->log});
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
    const auto found = settings.find(name);
    const double* value = found != settings.end() ? std::get_if<double>(&found->second) : nullptr;
    return value != nullptr && *value >= 0 && *value < 1e15 ? Amount(static_cast<std::int64_t>(*value)) : std::nullopt;
  };
  const auto is_later = [&](const SaveFacts& save) {
    return save.step_is_certain && save.time_ms > model.time_ms + kMinuteMs;
  };
  if (!experiment.trainer_state || std::ranges::any_of(experiment.saves, is_later)) return std::nullopt;
  const Settings& state = *experiment.trainer_state;
  for (const Config& config : experiment.saved) {
    const Amount loads_best = number(*config.settings, "load_best_model_at_end");
    if (!loads_best) continue;
    if (number(state, "global_step") != number(state, "max_steps") &&
        number(state, "stateful_callbacks/TrainerControl/args/should_training_stop") != 1)
      return std::nullopt;
    return number(state, *loads_best == 1 ? "best_global_step" : "global_step");
  }
  return std::nullopt;
}

}  // namespace

Matches match_saves(const ExperimentFacts& experiment, const Joined& logs) {
  std::vector<Grid> grids = grids_of(logs.curves);
  for (Grid& grid : grids) {
    const auto times = logs.times.find(grid.lead().stretches.back().log);
    if (times != logs.times.end()) grid.modified_ms = times->second.modified_ms;
  }
  std::vector<SaveFacts> saves = experiment.saves;
  std::map<std::tuple<std::string_view, bool, bool>, std::vector<const SaveFacts*>> by_series;
  for (SaveFacts& save : saves) {
    if (save.framework == "transformers" && !save.step_is_certain && save.location == experiment.location) {
      save.counters.global_step = step_of_final_model(experiment, save);
      if (!save.counters.global_step) continue;
    }
    by_series[{save.series, save.counters.global_step.has_value(), save.counters.epoch.has_value()}].push_back(&save);
  }
  std::vector<SaveSeries> all;
  for (const auto& [series, members] : by_series) all.emplace_back(members);
  std::ranges::stable_sort(all, std::greater(), &SaveSeries::size);

  // Where a log is named after some of the saves, the others may be another job's.
  const auto log_named_for = [&](SaveSeries series) {
    return logs.names.find(telling_series(name_of(series.front()->series)));
  };
  const auto is_named = [&](SaveSeries series) {
    return log_named_for(series) != logs.names.end() && log_named_for(series)->second;
  };
  const bool has_named = std::ranges::any_of(all, is_named);
  Matches matches;
  SeriesMatcher::Known known;
  for (const SaveSeries series : all) {
    if (!is_named(series) && (log_named_for(series) != logs.names.end() || (logs.is_contested && has_named))) continue;
    SeriesMatcher matcher(series, logs, has_named ? !is_named(series) : logs.is_contested, known, matches);
    for (const Grid& grid : grids) matcher.match(grid);
  }
  return matches;
}

}  // namespace ckptdb::model
