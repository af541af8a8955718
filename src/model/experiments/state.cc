#include "model/experiments/state.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <vector>

#include "model/frameworks.h"
#include "model/words.h"
#include "util/text.h"

namespace ckptdb::model {
namespace {

constexpr std::string_view kFinished = "finished";
constexpr std::string_view kStopped = "stopped";
constexpr std::int64_t kIntervalsOfSilence = 3;
// TensorBoard writes what it has buffered every two minutes.
constexpr std::int64_t kLongestFlushMs = 3 * kMinuteMs;

std::int64_t median_interval(const std::vector<std::int64_t>& times) {
  std::vector<std::int64_t> intervals;
  for (std::size_t i = 1; i < times.size(); ++i) intervals.push_back(times[i] - times[i - 1]);
  std::ranges::sort(intervals);
  return intervals.empty() ? 0 : intervals[(intervals.size() - 1) / 2];
}

// The usual time between the saves of the longest series. `last.ckpt` follows another save at once, and does not count.
std::int64_t usual_save_interval(const ExperimentFacts& experiment) {
  std::map<std::string_view, std::vector<std::int64_t>> by_series;
  for (const SaveFacts& save : experiment.saves) {
    if (save.step) by_series[save.series].push_back(save.time_ms);
  }
  const auto longest = std::ranges::max_element(by_series, {}, [](const auto& one) { return one.second.size(); });
  return longest == by_series.end() ? 0 : median_interval(longest->second);
}

// A log is silent during a validation or a save, so its usual interval is that of its rarest curve, within reason.
Amount active_until_ms(const ExperimentFacts& experiment, const Joined& logs) {
  const std::int64_t save_interval = usual_save_interval(experiment);
  const std::int64_t last_save = experiment.saves.back().time_ms;
  std::int64_t logged_at = 0;
  std::int64_t interval = 0;
  for (const auto& [name, curve] : logs.curves) {
    logged_at = std::max(logged_at, curve.last().time_ms);
    const std::size_t recent = std::min<std::size_t>(curve.stretches.size(), 16);
    std::vector<std::int64_t> times;
    for (const Stretch& one : std::span(curve.stretches).last(recent)) times.push_back(one.last.time_ms);
    if (curve.width <= 1) interval = std::max(interval, median_interval(times));
  }
  if (logged_at != 0) {
    if (logs.newest != nullptr) logged_at = std::max(logged_at, logs.newest->head.ended_ms);
    if (interval == 0) interval = save_interval;
    // Saves that are much newer than the log's records are copies.
    const bool is_later_save = last_save > logged_at && last_save < logged_at + kIntervalsOfSilence * interval;
    return (is_later_save ? last_save : logged_at) + kIntervalsOfSilence * interval + kLongestFlushMs;
  }
  if (save_interval < kSecondMs) return std::nullopt;
  std::int64_t wrote_at = last_save;
  for (const auto& [id, times] : logs.times) {
    if (times.modified_ms < last_save + 100 * save_interval) wrote_at = std::max(wrote_at, times.modified_ms);
  }
  return wrote_at + kIntervalsOfSilence * save_interval;
}

// How far the job got in one unit, and how far it was to go.
struct Distance {
  std::string_view unit;
  std::optional<double> goal{};
  bool is_goal_unclear = false;
  std::optional<double>
      reached{};               // As a count from 1. It is one too low if the job counts from 0 and nothing shows that.
  double stride = 1;           // The job may have gone this much further without a trace.
  bool is_last_trace = false;  // A job that went further would have left a trace.

  void offer_goal(double value) {
    is_goal_unclear |= goal && *goal != value;
    goal = value;
  }
  void offer(double value) { reached = std::max(reached.value_or(value), value); }
  [[nodiscard]] bool is_known() const { return goal && reached && !is_goal_unclear; }
};

class Judge {
 public:
  Judge(const ExperimentFacts& experiment, const Joined& logs) : experiment_(experiment), logs_(logs) {
    // A job that resumes may raise its goal, so the newest source that has one decides.
    const std::vector<Config> newest_saved(experiment.saved.begin(),
                                           experiment.saved.begin() + (experiment.saved.empty() ? 0 : 1));
    for (const std::vector<Config>* configs : {&logs.configs, &newest_saved, &experiment.own}) {
      const bool has_goal = steps_.goal || epochs_.goal;
      for (const Config& config : *configs) read_goals(*config.settings, has_goal);
    }
    measure_saves();
    for (const auto& [name, curve] : logs.curves) measure(curve);
  }

  [[nodiscard]] Progress judge() const {
    const LogFacts* newest = logs_.newest;
    const bool is_current = newest != nullptr && (!experiment_.has_true_times() ||
                                                  newest->modified_ms + kSkewMs >= experiment_.saves.back().time_ms);
    if (is_current && newest->head.ending == Ending::finished)
      return {{}, kFinished, "Its tracker recorded a clean end."};
    if (is_current && newest->head.ending == Ending::failed) return {{}, kStopped, "Its tracker recorded a failure."};
    if (experiment_.trainer_state) return judge_trainer(*experiment_.trainer_state);
    for (const Distance* one : {&steps_, &epochs_}) {
      const double slack = one == &steps_ ? 1 : 0;
      if (one->is_known() && *one->reached + slack >= *one->goal && *one->reached <= *one->goal + 1)
        return {{}, kFinished, fmt::format("It reached its goal of {} {}.", *one->goal, one->unit)};
    }
    const auto may_be_done = [](const Distance* one) {
      return one->is_known() && *one->reached + one->stride >= *one->goal;
    };
    const Distance& shown = epochs_.is_known() ? epochs_ : steps_;
    if (may_be_done(&steps_) || may_be_done(&epochs_) || !shown.is_known() || !shown.is_last_trace) return {};
    if (experiment_.may_stop_early) return {};
    if (patience_ && (!epochs_.reached || *epochs_.reached >= *patience_)) return {};
    return {{}, kStopped, fmt::format("It got to about {} of {} {}.", *shown.reached, *shown.goal, shown.unit)};
  }

 private:
  void read_goals(const Settings& settings, bool has_goal) {
    for (const auto& [name, value] : settings) {
      const double* number = std::get_if<double>(&value);
      const std::string_view key = last_key(name);
      const std::string_view above = std::string_view(name).substr(0, name.size() - key.size());
      if (words::kEarlyStop.has_word_of(name) && (number == nullptr || *number > 0) &&
          !words::kNoGoal.has_word_of(name))
        patience_ =
            std::min(patience_.value_or(INFINITY), number != nullptr && contains(key, "patience") ? *number : 0);
      if (number == nullptr || *number < 1 || has_goal || words::kNoGoal.has_word_of(above)) continue;
      // Reinforcement learning has `num_steps` for one rollout.
      if (words::kGoalInSteps.has(key) && !settings.contains("total_timesteps")) steps_.offer_goal(*number);
      if (words::kGoalInEpochs.has(key)) epochs_.offer_goal(*number);
    }
  }

  void measure_saves() {
    std::vector<std::int64_t> numbers;
    bool keeps_only_best = false;
    for (const SaveFacts& save : experiment_.saves) {
      const Amount step = save.counters.global_step          ? save.counters.global_step
                          : save.step_unit == StepUnit::step ? save.step
                                                             : std::nullopt;
      if (step) steps_.offer(static_cast<double>(*step));
      if (step && save.step) numbers.push_back(*step);
      if (save.step_unit == StepUnit::epoch && save.step) epochs_.offer(static_cast<double>(*save.step));
      if (save.counters.epoch) epochs_.offer(*save.counters.epoch + (save.framework == kLightning ? 1 : 0));
      keeps_only_best |= !save.scores.empty() || words::kBest.has(save.series);
    }
    // Saves at a fixed interval would have gone on.
    std::ranges::sort(numbers);
    const std::size_t count = numbers.size();
    if (count < 3 || keeps_only_best ||
        numbers[count - 1] - numbers[count - 2] != numbers[count - 2] - numbers[count - 3])
      return;
    steps_.stride = static_cast<double>(numbers[count - 1] - numbers[count - 2]);
    steps_.is_last_trace = logs_.curves.empty();
  }

  void measure(const Curve& curve) {
    const auto first = static_cast<double>(curve.first().step);
    const auto last = static_cast<double>(curve.last().step);
    const double stride =
        curve.count() > 1 ? (last - first) / static_cast<double>(curve.count() - 1) : std::max(last, 1.0);
    const auto note_epochs = [&](double from, double to, double each) {
      epochs_.offer(to + (from == 0 && each <= 1 ? 1 : 0));
      epochs_.stride = epochs_.is_last_trace ? std::min(epochs_.stride, each) : each;
      epochs_.is_last_trace = true;
    };
    if (curve.is_epoch && curve.last().is_finite()) note_epochs(curve.first().value, std::floor(curve.last().value), 1);
    // A curve that does not state its unit counts as the saves do if it ends near them.
    const auto is_like = [&](const std::optional<double>& saved) {
      return saved && last + 1 >= *saved && last <= 2 * *saved + 1;
    };
    const bool is_by_epoch = curve.axis == Axis::unstated && stride == 1 && epochs_.goal && last <= *epochs_.goal &&
                             !is_like(steps_.reached);
    if (curve.axis == Axis::epochs || (is_by_epoch && curve.count() > 1)) return note_epochs(first, last, stride);
    if (curve.axis != Axis::steps && !is_like(steps_.reached)) return;
    steps_.offer(last);
    steps_.stride = steps_.is_last_trace ? std::min(steps_.stride, stride) : stride;
    steps_.is_last_trace = true;
  }

  [[nodiscard]] Progress judge_trainer(const Settings& state) const {
    const double step = std::max(number_in(state, "global_step").value_or(0), steps_.reached.value_or(0));
    const double goal = number_in(state, "max_steps").value_or(0);
    const SaveFacts& newest = experiment_.saves.back();
    const bool has_final_model = newest.location == experiment_.location && experiment_.has_true_times();
    const bool has_summary = logs_.curves.contains("train_runtime") || logs_.curves.contains("train/train_runtime");
    if ((goal > 0 && step >= goal) || number_in(state, kTrainerHasStopped) == 1 || has_summary)
      return {{}, kFinished, "The Trainer recorded the end of its training."};
    // Older versions of the Trainer do not save their last step.
    if (goal <= 0 || has_final_model || step + steps_.stride > goal) return {};
    return {{}, kStopped, fmt::format("It got to step {} of {}.", step, goal)};
  }

  const ExperimentFacts& experiment_;
  const Joined& logs_;
  Distance steps_{"steps"};
  Distance epochs_{"epochs"};
  std::optional<double> patience_;  // The job may stop early after this many epochs.
};

}  // namespace

Progress progress_of(const ExperimentFacts& experiment, const Joined& logs) {
  Progress progress = Judge(experiment, logs).judge();
  const bool has_ended = progress.outcome == kFinished ||
                         (progress.outcome && logs.newest != nullptr && logs.newest->head.ending == Ending::failed);
  if (const Amount until = has_ended ? std::nullopt : active_until_ms(experiment, logs))
    progress.active_until = *until / kSecondMs;
  return progress;
}

}  // namespace ckptdb::model
