#include "model/health/resume_order.h"

#include <algorithm>
#include <array>
#include <map>
#include <set>
#include <tuple>

#include "model/words.h"
#include "util/text.h"

namespace ckptdb::model {
namespace {

using Save = const CheckpointFacts*;
using Order = std::vector<Save>;

// A higher tier is a better place to resume from.
enum class Tier : std::uint8_t { foreign, no_weights, stray_number, weights, resumable, tracked };

bool is_named_newest(const CheckpointFacts& one) { return !one.step && words::kNewest.has_word_of(one.series); }

// A job overwrites such a save again and again, so it is never an old copy.
bool is_rolling(const CheckpointFacts& one) {
  const auto adds_nothing = [](const std::string& word) { return words::kRolling.has(word); };
  return is_named_newest(one) || (!one.step && one.is_resumable() && std::ranges::none_of(one.series, is_digit) &&
                                  std::ranges::all_of(words_of(one.series), adds_nothing));
}

bool is_named_as_export(const CheckpointFacts& one) {
  return words::kBest.has(lowercase(one.series)) || words::kEma.has_word_of(one.series);
}

class Tiers {
 public:
  explicit Tiers(const Order& checkpoints) {
    for (const Save one : checkpoints) {
      if (!one->step || one->status != Status::complete || !one->has_weights) continue;
      first_step_made_at_ = std::min(first_step_made_at_, one->made_at());
      architectures_.insert(one->architecture);
      furthest_ = {std::max(furthest_.global_step, one->counters.global_step), std::nullopt,
                   std::max(furthest_.updates, one->counters.updates)};
      if (one->step_is_certain) last_certain_made_at_ = std::max(last_certain_made_at_, one->made_at());
      if (one->step_is_certain) certain_series_.insert(one->series);
    }
    for (const Save one : checkpoints) {
      if (one->status != Status::complete) continue;
      const Tier tier = by_contents(*one);
      best_ = std::max(best_, tier);
      best_by_series_[one->series] = std::max(best_by_series_[one->series], tier);
    }
  }

  // What a bad save would have held is unknown, so it is placed like the others of its series.
  [[nodiscard]] Tier of(const CheckpointFacts& one) const {
    if (one.is_tracked && (one.has_weights || one.status != Status::complete)) return Tier::tracked;
    if (one.status == Status::complete) return by_contents(one);
    if (const auto like = best_by_series_.find(one.series); like != best_by_series_.end()) return like->second;
    if (one.step) return has_stray_number(one) ? Tier::stray_number : best_;
    return is_named_newest(one) || architectures_.empty() ? best_ : Tier::foreign;
  }

 private:
  [[nodiscard]] Tier by_contents(const CheckpointFacts& one) const {
    // Training cannot resume from an export such as `model_300.onnx`.
    const bool is_export = words::kExportExtension.has(std::string_view(one.series).substr(one.series.rfind('.') + 1));
    if (!one.has_weights || is_export) return one.step ? Tier::no_weights : Tier::foreign;
    if (one.step ? has_stray_number(one) : is_foreign(one)) return one.step ? Tier::stray_number : Tier::foreign;
    return one.is_resumable() ? Tier::resumable : Tier::weights;
  }

  // A teacher, an adapter or a starting point may lie among a run's steps.
  [[nodiscard]] bool is_foreign(const CheckpointFacts& one) const {
    if (architectures_.empty() || is_named_newest(one)) return false;
    const auto is_far_beyond = [](Amount own, Amount furthest) { return own && furthest > 0 && *own / 4 > *furthest; };
    const bool is_other_training = !is_rolling(one) && !words::kChosenStep.has_word_of(one.series) &&
                                   (is_far_beyond(one.counters.global_step, furthest_.global_step) ||
                                    is_far_beyond(one.counters.updates, furthest_.updates));
    return is_other_training || one.made_at() + kOneCopySeconds < first_step_made_at_ ||
           !architectures_.contains(one.architecture);
  }

  // A stray number is no step of the run, as in a set-aside `checkpoint_900.bak` or an older `resnet_50`.
  [[nodiscard]] bool has_stray_number(const CheckpointFacts& one) const {
    if (one.step_is_certain || certain_series_.empty() || certain_series_.contains(one.series)) return false;
    return one.made_at() < last_certain_made_at_ || words::kSetAside.has_word_of(one.series) ||
           std::ranges::any_of(
               certain_series_, [&](std::string_view name) { return !name.empty() && one.series.starts_with(name); });
  }

  std::int64_t first_step_made_at_ = INT64_MAX;
  std::int64_t last_certain_made_at_ = INT64_MIN;
  Counters furthest_;
  std::set<std::optional<std::string>> architectures_;
  std::set<std::string_view> certain_series_;
  Tier best_ = Tier::foreign;
  std::map<std::string_view, Tier> best_by_series_;
};

// Positive if `a` is greater, and 0 if they are equal or one is unknown.
template <typename T>
int lead(const std::optional<T>& a, const std::optional<T>& b) {
  return a && b ? static_cast<int>(*a > *b) - static_cast<int>(*a < *b) : 0;
}

Amount number_in_name(const CheckpointFacts& one, StepUnit unit) {
  return one.step_unit == unit ? one.step : std::nullopt;
}

int lead_by_counters(const CheckpointFacts& a, const CheckpointFacts& b) {
  const auto step_of = [](const CheckpointFacts& one) {
    return one.counters.global_step ? one.counters.global_step : number_in_name(one, StepUnit::step);
  };
  const auto named_epoch_of = [](const CheckpointFacts& one) {
    return one.epoch_in_name ? one.epoch_in_name : number_in_name(one, StepUnit::epoch);
  };
  const int by_epoch = a.counters.epoch && b.counters.epoch ? lead(a.counters.epoch, b.counters.epoch)
                                                            : lead(named_epoch_of(a), named_epoch_of(b));
  // A step may start again with each epoch. One state may also be saved both before and after the epoch is counted up.
  if (by_epoch != 0 && !(step_of(a) && step_of(a) == step_of(b))) return by_epoch;
  const int by_step = lead(step_of(a), step_of(b));
  return by_step != 0 ? by_step : lead(a.counters.updates, b.counters.updates);
}

bool have_equal_steps(const CheckpointFacts& a, const CheckpointFacts& b) {
  return a.counters.global_step > 0 && a.counters.global_step == b.counters.global_step;
}

int lead_in_training(const CheckpointFacts& a, const CheckpointFacts& b) {
  if (a.step && b.step && a.series == b.series) return lead(std::optional(a.position()), std::optional(b.position()));
  if (const int by_counters = lead_by_counters(a, b); by_counters != 0 || have_equal_steps(a, b)) return by_counters;
  const bool count_alike =
      a.step_unit == b.step_unit ||
      (!(a.step_unit && b.step_unit) && a.step_unit != StepUnit::save && b.step_unit != StepUnit::save);
  return count_alike ? lead(a.step, b.step) : 0;
}

bool goes_before(const CheckpointFacts& a, const CheckpointFacts& b) {
  if (const int by_training = lead_in_training(a, b); by_training != 0) return by_training > 0;
  if (is_named_as_export(a) != is_named_as_export(b)) return is_named_as_export(b);
  if (a.step.has_value() != b.step.has_value()) {
    // A run that keeps only some steps saves its progress under a fixed name.
    const auto& [fixed, step] = a.step ? std::tie(b, a) : std::tie(a, b);
    const bool is_later = (words::kChosenStep.has_word_of(fixed.series) || fixed.is_resumable()) &&
                          fixed.made_at() > step.made_at() + kOneSaveSeconds;
    return is_later == (&fixed == &a);
  }
  // Names that differ only in their numbers, as `6epoch.pth` and `7epoch.pth` do, say more than the times of a copy.
  if (!a.step && a.architecture == b.architecture && std::abs(a.made_at() - b.made_at()) <= kOneCopySeconds &&
      a.series != b.series && words_of(a.series) == words_of(b.series))
    return natural_less(b.series, a.series);
  // Of the saves of one step, the largest is the most complete.
  const bool is_one_step = a.step && a.step == b.step;
  return std::tuple(is_one_step ? a.file_bytes : 0, a.written_at, std::string_view(a.location)) >
         std::tuple(is_one_step ? b.file_bytes : 0, b.written_at, std::string_view(b.location));
}

bool was_copied(const Order& series) {
  std::vector<Written> saves;
  for (const Save one : series) saves.push_back({one->location, one->made_at(), one->file_bytes});
  return has_times_of_a_copy(std::move(saves));
}

// A job may write to a few slots in turn, such as `ckpt_0` and `ckpt_1`. A restart also makes the counters fall while
// the numbers rise, but then the times rise with the numbers.
void sort_slots_by_counters(Order& series) {
  const auto count_of = [](Save one) {
    return one->counters.global_step ? one->counters.global_step : one->counters.updates;
  };
  const auto is_slot = [&](Save one) {
    return one->step && *one->step <= 2 * std::ssize(series) && !one->step_unit &&
           (count_of(one) || one->status != Status::complete);
  };
  if (!std::ranges::all_of(series, is_slot)) return;
  if (std::ranges::is_sorted(series, std::greater(), &CheckpointFacts::made_at) && !was_copied(series)) return;
  std::ranges::stable_sort(series, std::greater(),
                           [&](Save one) { return one->status == Status::complete ? *count_of(one) : INT64_MAX; });
}

// Each pair of saves is compared by the best evidence that both have. That is not transitive, so series are merged.
Order merge_series(std::vector<Order> lists) {
  for (; lists.size() > 1; lists.resize((lists.size() + 1) / 2)) {
    for (std::size_t i = 0; i < lists.size(); i += 2) {
      const Order first = std::move(lists[i]);
      const Order second = i + 1 < lists.size() ? std::move(lists[i + 1]) : Order();
      Order merged;
      for (auto a = first.begin(), b = second.begin(); a != first.end() || b != second.end();)
        merged.push_back(b == second.end() || (a != first.end() && goes_before(**a, **b)) ? *a++ : *b++);
      lists[i / 2] = std::move(merged);
    }
  }
  return lists.empty() ? Order() : std::move(lists.front());
}

bool may_start_attempt(const CheckpointFacts& one) {
  return one.status == Status::complete && !one.is_in_trash() && !is_named_as_export(one) &&
         (one.step_is_certain || one.is_resumable() || is_named_newest(one));
}

Order series_of(const CheckpointFacts& one, const Order& all) {
  Order series;
  std::ranges::copy_if(all, std::back_inserter(series), [&](Save other) { return other->series == one.series; });
  return series;
}

bool is_long_after(const CheckpointFacts& one, const CheckpointFacts& other) {
  return one.made_at() > other.made_at() + kOneCopySeconds;
}

// After a roll-back or a second run in one directory, the newest saves are not the furthest. They go first if several
// rise in time as they do in training, or if one is named as the newest.
void put_newer_attempt_first(Order& order) {
  Order by_time;
  std::ranges::copy_if(order, std::back_inserter(by_time), [](Save one) { return may_start_attempt(*one); });
  std::ranges::stable_sort(by_time, std::greater(), &CheckpointFacts::made_at);
  if (by_time.empty()) return;
  const CheckpointFacts& newest = *by_time.front();
  const auto place = std::ranges::find(order, &newest);
  const auto is_left_behind = [&](Save one) { return is_long_after(newest, *one) && is_further(*one, newest); };
  std::int64_t left_at = INT64_MIN;
  for (auto ahead = order.begin(); ahead != place; ++ahead) {
    if (is_left_behind(*ahead)) left_at = std::max(left_at, (*ahead)->made_at());
  }
  if (left_at == INT64_MIN || was_copied(series_of(newest, order))) return;
  std::erase_if(by_time, [&](Save one) { return one->made_at() <= left_at; });
  const bool falls = std::ranges::adjacent_find(by_time, [](Save later, Save earlier) {
                       return is_further(*earlier, *later);
                     }) != by_time.end();
  const bool rises =
      is_further(newest, *by_time.back()) && newest.made_at() > by_time.back()->made_at() + kOneSaveSeconds;
  if (falls || (!rises && std::ranges::none_of(by_time, [](Save one) { return is_rolling(*one); }))) return;
  std::stable_partition(order.begin(), order.end(),
                        [&](Save one) { return one->made_at() > left_at && !is_named_as_export(*one); });
}

}  // namespace

bool is_further(const CheckpointFacts& one, const CheckpointFacts& other) { return lead_in_training(one, other) > 0; }

bool is_long_pause(std::int64_t seconds, std::int64_t bytes) {
  constexpr std::int64_t kSlowestSaveBytesPerSecond = 20'000'000;
  return seconds - bytes / kSlowestSaveBytesPerSecond > kOneCopySeconds;
}

bool has_times_of_a_copy(std::vector<Written> saves) {
  constexpr std::int64_t kSlowestCopyBytesPerSecond = 10'000'000;
  if (saves.size() < 2) return false;
  std::ranges::sort(saves, {}, &Written::location);
  std::int64_t seconds = kOneCopySeconds;
  for (const Written& one : saves) seconds += one.bytes / kSlowestCopyBytesPerSecond;
  return std::ranges::is_sorted(saves, {}, &Written::at) && saves.back().at - saves.front().at <= seconds;
}

Order in_resume_order(Order checkpoints) {
  const Tiers tiers(checkpoints);
  std::map<Tier, std::map<std::string_view, Order>, std::greater<>> by_tier;
  for (const Save one : checkpoints) by_tier[tiers.of(*one)][one->series].push_back(one);
  checkpoints.clear();
  for (auto& [tier, all_series] : by_tier) {
    std::vector<Order> lists;
    for (auto& [name, series] : all_series) {
      std::ranges::sort(series, std::greater(), [](Save one) {
        return std::tuple(one->position(), one->step ? one->file_bytes : 0, one->written_at,
                          std::string_view(one->location));
      });
      sort_slots_by_counters(series);
      lists.push_back(std::move(series));
    }
    Order order = merge_series(std::move(lists));
    put_newer_attempt_first(order);
    checkpoints.insert(checkpoints.end(), order.begin(), order.end());
  }
  return checkpoints;
}

Order later_rivals(const CheckpointFacts& chosen, const Order& ordered) {
  const Tiers tiers(ordered);
  Order rivals;
  std::ranges::copy_if(ordered, std::back_inserter(rivals), [&](Save one) {
    return may_start_attempt(*one) && is_long_after(*one, chosen) && is_further(chosen, *one) &&
           tiers.of(*one) == tiers.of(chosen) && (one->series == chosen.series || one->is_resumable());
  });
  return rivals.empty() || was_copied(series_of(chosen, ordered)) ? Order() : rivals;
}

const CheckpointFacts* first_complete(const Order& ordered) {
  const auto found = std::ranges::find(ordered, Status::complete, &CheckpointFacts::status);
  return found != ordered.end() ? *found : nullptr;
}

std::string_view why_placed(const CheckpointFacts& one, const Order& checkpoints) {
  constexpr auto kReasons = std::to_array<std::string_view>({
      "It has no step, and no weights or other ones than the run's steps, or it is older than they are. So it comes "
      "last.",
      "It holds no weights, so it comes after the saves that do.",
      "Its number may not be a step, so it comes after the run's certain steps.",
      "Saves of weights alone come after those with an optimizer, and the furthest of the newest attempt comes first.",
      "Saves with an optimizer come before the others, and the furthest of the newest attempt comes first.",
      "Its run's tracker names it, so it comes first.",
  });
  return kReasons.at(static_cast<std::size_t>(Tiers(checkpoints).of(one)));
}

}  // namespace ckptdb::model
