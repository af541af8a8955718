#include "model/health/siblings.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "model/health/resume_order.h"
#include "model/words.h"
#include "util/human.h"
#include "util/location.h"
#include "util/text.h"

namespace ckptdb::model {
namespace {

using Saves = std::vector<CheckpointFacts*>;

bool is_complete_step(const CheckpointFacts& one) {
  return one.step && one.status == Status::complete && !one.is_in_trash();
}

// `model_1.pt` and `model_2.pt` may be two jobs, of which the second happened to train for longer. So a counter must
// rise at a steady rate over three saves, or be in proportion to the numbers of two.
template <typename Counter>
bool rises_with_step(const Saves& saves, const Counter& counter) {
  constexpr double kSlack = 0.25;
  if (saves.size() < 2 || !std::ranges::all_of(saves, [&](auto* one) { return counter(*one).has_value(); }))
    return false;
  const auto count = [&](std::size_t i) { return static_cast<double>(*counter(*saves[i])); };
  const auto number = [&](std::size_t i) { return static_cast<double>(*saves[i]->step); };
  const auto rate = [&](std::size_t from, std::size_t to) {
    return (count(to) - count(from)) / (number(to) - number(from));
  };
  const double mean = rate(0, saves.size() - 1);
  for (std::size_t i = 1; i < saves.size(); ++i) {
    if (!(mean > 0 && std::abs(rate(i - 1, i) / mean - 1) <= kSlack)) return false;
  }
  // Either may count from 0 or from 1.
  return saves.size() > 2 || std::abs(count(0) / mean - number(0)) <= 1;
}

void confirm_rising_steps(const Saves& saves) {
  const auto is_alike = [&](auto* one) {
    return one->architecture == saves.front()->architecture && !one->step_is_doubted;
  };
  if (std::ranges::all_of(saves, &CheckpointFacts::step_is_certain) || !std::ranges::all_of(saves, is_alike)) return;
  if (!rises_with_step(saves, [](auto& one) { return one.counters.global_step; }) &&
      !rises_with_step(saves, [](auto& one) { return one.counters.updates; }) &&
      !rises_with_step(saves, [](auto& one) { return one.counters.epoch; })) {
    return;
  }
  for (CheckpointFacts* one : saves) {
    if (!std::exchange(one->step_is_certain, true))
      one->why_step_is_confirmed = "The counters in the saves of its series rise with the numbers in their names.";
  }
}

// What two files of one save share in their names: the step, or a word such as `latest`.
std::pair<std::pair<Amount, Amount>, std::string> key_of_pair(const CheckpointFacts& one) {
  const std::vector<std::string> words = one.step ? std::vector<std::string>() : words_of(one.series);
  const auto chosen = std::ranges::find_if(words, [](const std::string& word) { return words::kChosenStep.has(word); });
  return {one.position(), chosen != words.end() ? *chosen : ""};
}

// As with `model050000.pt` and `opt050000.pt`.
void pair_weights_with_optimizers(RunFacts& run) {
  std::map<decltype(key_of_pair({})), const CheckpointFacts*> optimizers;
  for (const CheckpointFacts& one : run.checkpoints) {
    if (one.status == Status::complete && one.has_optimizer && !one.has_weights) optimizers[key_of_pair(one)] = &one;
  }
  for (CheckpointFacts& one : run.checkpoints) {
    const auto found = optimizers.empty() ? optimizers.end() : optimizers.find(key_of_pair(one));
    if (found == optimizers.end() || one.has_optimizer) continue;
    if (!one.step && std::abs(one.made_at() - found->second->made_at()) > kOneCopySeconds) continue;
    one.has_optimizer_beside = !words::kEma.has_word_of(one.series) && !words::kBest.has(lowercase(one.series));
    if (!found->second->step_is_certain || one.step_is_doubted || std::exchange(one.step_is_certain, true)) continue;
    one.why_step_is_confirmed = "The optimizer's file with the same number has a certain step.";
  }
}

// A kill leaves one save after the tracker. If there are more, the job no longer keeps the tracker.
bool is_outlived(const Mention& tracker, const RunFacts& run) {
  if (!tracker.written_at) return false;
  std::int64_t kept_until = *tracker.written_at;
  for (const CheckpointFacts& one : run.checkpoints) {
    if (names_own_checkpoint(tracker.value, name_of(one.location), one.step))
      kept_until = std::max(kept_until, one.made_at());
  }
  std::map<std::string_view, int> later_saves;
  return std::ranges::any_of(run.checkpoints, [&](const CheckpointFacts& one) {
    return is_complete_step(one) && one.made_at() > kept_until + kOneCopySeconds &&
           !words::kBest.has(lowercase(one.series)) && ++later_saves[one.series] > 1;
  });
}

// A part's name may have the step or a score in it, so a part that is absent under any numbers is named first.
std::string first_lacking_part(const CheckpointFacts& one, const CheckpointFacts& before) {
  std::set<std::vector<std::string>> present;
  for (const std::string& part : one.parts) present.insert(words_of(part));
  std::vector<std::string> lacking;
  std::ranges::set_difference(before.parts, one.parts, std::back_inserter(lacking));
  const auto absent =
      std::ranges::find_if(lacking, [&](const std::string& part) { return !present.contains(words_of(part)); });
  return absent != lacking.end() ? *absent : lacking.back();
}

// A smaller model is no loss if its optimizer shrank with it. Step 0 may hold a frozen base that is saved only once.
bool has_lost_weights(const CheckpointFacts& one, const CheckpointFacts& before, std::int64_t fewest_before) {
  return one.has_weights && one.param_tensors < fewest_before && one.parts.size() >= before.parts.size() &&
         before.step != 0 && one.optimizer_tensors >= before.optimizer_tensors &&
         (one.optimizer_tensors > 0 || !one.is_committed);
}

template <typename Test>
Reasons find_partial_among(Series series, const Test& is_compared) {
  std::vector<const CheckpointFacts*> saves;
  std::ranges::copy_if(series, std::back_inserter(saves),
                       [&](auto* one) { return is_complete_step(*one) && is_compared(*one); });
  Reasons reasons;
  if (saves.size() < 2) return reasons;
  const CheckpointFacts* before = saves.front();
  std::size_t fewest_parts = before->parts.size();
  const auto saved_params = [](const CheckpointFacts& one) {
    return one.has_late_item ? INT64_MAX : one.param_tensors;
  };
  std::int64_t fewest_params = saved_params(*before);
  for (std::size_t i = 1; i < saves.size(); ++i) {
    const CheckpointFacts& one = *saves[i];
    // If the job went on and saved the same again, then it meant to.
    const bool is_repeated = i + 1 < saves.size() && saves[i + 1]->parts.size() == one.parts.size() &&
                             saves[i + 1]->param_tensors == one.param_tensors;
    if (!is_repeated && one.parts.size() < fewest_parts && !one.is_committed) {
      reasons[&one] =
          fmt::format("It has fewer files than every earlier save, and lacks {}.", first_lacking_part(one, *before));
    } else if (!is_repeated && fewest_params != INT64_MAX && has_lost_weights(one, *before, fewest_params)) {
      reasons[&one] = fmt::format("It holds {} of weights, and every earlier save holds {} or more.",
                                  counted(one.param_tensors, "tensor"), fewest_params);
    } else {
      fewest_parts = std::min(fewest_parts, one.parts.size());
      fewest_params = std::min(fewest_params, saved_params(one));
      before = &one;
    }
  }
  return reasons;
}

// The name without the numbers of its parts, which all the files of one save share. Empty if it has no such number.
std::string name_of_whole(std::string_view name) {
  std::string whole;
  bool has_part = false;
  for (name = name.substr(0, name.rfind(".tmp")); !name.empty();) {
    const std::size_t start = std::min(name.find_first_of("0123456789"), name.size());
    const std::size_t end = start + leading_digits(name.substr(start)).size();
    const std::vector<std::string> words = words_of(name.substr(0, start));
    const bool is_part = end > start && !words.empty() && words::kPartOfSave.has(words.back());
    whole += name.substr(0, is_part ? start : end);
    has_part |= is_part;
    name.remove_prefix(end);
  }
  return has_part ? whole : "";
}

bool is_first_part(std::string_view name) {
  return words::kPartOfSave.any([&](std::string_view word) {
    const std::size_t at = name.rfind(word);
    const std::size_t digits = at != std::string_view::npos ? name.find_first_of("0123456789", at) : at;
    return digits != std::string_view::npos && digits <= at + word.size() + 1 &&
           parse_digits(leading_digits(name.substr(digits))) <= 1;
  });
}

// Each rank may save a file of its own into the run, as in `step_9_rank0.pt`.
void find_missing_parts(std::span<const Series> all_series, Reasons& reasons) {
  std::map<std::string, std::vector<const CheckpointFacts*>> saves;
  for (const Series series : all_series) {
    for (const CheckpointFacts* one : series) {
      if (std::string whole = name_of_whole(name_of(one->location)); !whole.empty())
        saves[std::move(whole)].push_back(one);
    }
  }
  // Parts count from 0 or 1, and the ranks of LoRA adapters do not.
  std::erase_if(saves, [](const auto& save) {
    return std::ranges::none_of(save.second, [](auto* one) { return is_first_part(name_of(one->location)); });
  });
  const auto is_whole = [](const CheckpointFacts* one) { return one->status == Status::complete; };
  std::map<std::vector<std::string>, std::vector<std::string_view>> names_by_words;
  for (const auto& [whole, files] : saves) {
    names_by_words[words_of(whole)].push_back(whole);
    const auto bad = std::ranges::find_if_not(files, is_whole);
    for (const CheckpointFacts* one : bad != files.end() ? files : std::vector<const CheckpointFacts*>())
      reasons[one] = fmt::format("{} is a part of the same save, and is {}.", name_of((*bad)->location),
                                 to_string((*bad)->status));
  }
  for (auto& [words, names] : names_by_words) {
    if (names.size() < 2) continue;
    std::ranges::sort(names, natural_less);
    const auto& newest = saves.at(std::string(names.back()));
    const std::size_t usual = saves.at(std::string(names[names.size() - 2])).size();
    for (const CheckpointFacts* one : newest) {
      if (newest.size() < usual)
        reasons.try_emplace(
            one, fmt::format("Its save has {} of the {} files that the one before has.", newest.size(), usual));
    }
  }
}

// Two series with one architecture are two jobs or two copies, and weights alone beside a whole state are an export.
bool may_be_other_half(const CheckpointFacts& one, const CheckpointFacts& other) {
  if (words::kBest.has(lowercase(one.series + other.series)) ||
      std::abs(one.made_at() - other.made_at()) > kOneCopySeconds)
    return false;
  return (other.has_optimizer || !one.has_optimizer || !one.has_weights) && one.architecture != other.architecture &&
         words_of(one.series) != words_of(other.series);
}

const CheckpointFacts* complete_at(Series series, const CheckpointFacts& like) {
  const auto same = std::ranges::equal_range(series, like.position(), {}, &CheckpointFacts::position);
  const auto found = std::ranges::find_if(same, [](auto* one) { return is_complete_step(*one); });
  return found != same.end() ? *found : nullptr;
}

// A job may die between `G_9.pt` and `D_9.pt`. Only the newest step is in question, since one series may be pruned.
void find_missing_half(Series series, Series other, Reasons& reasons) {
  const CheckpointFacts& newest = *series.back();
  if (other.back()->position() > newest.position() || complete_at(other, newest) != nullptr) return;
  for (const CheckpointFacts* earlier :
       series.first(series.size() - 1).last(std::min<std::size_t>(2, series.size() - 1))) {
    const CheckpointFacts* half = complete_at(other, *earlier);
    if (half == nullptr || !may_be_other_half(*earlier, *half)) return;
  }
  reasons.try_emplace(
      &newest, fmt::format("The earlier steps also have a whole '{}', and this one has none.", other.back()->series));
}

}  // namespace

std::string_view stem_of_save(std::string_view name) {
  return words::kWeightsFile.has(name) ? name.substr(0, name.rfind('.')) : name;
}

bool names_own_checkpoint(std::string_view value, std::string_view checkpoint_name, Amount step) {
  if (all_digits(value)) return parse_digits(value) == step;
  const std::vector<std::string_view> parts = split(value.substr(0, value.find_last_not_of('/') + 1), '/');
  // The path may go on to a file or an item in the checkpoint.
  const std::size_t inside = parts.size() > 1 && !std::ranges::any_of(parts.back(), is_digit) ? 2 : 1;
  return parts.back() == stem_of_save(checkpoint_name) ||
         std::find(parts.end() - std::min(inside, parts.size()), parts.end(), checkpoint_name) != parts.end();
}

void add_evidence_of_siblings(RunFacts& run) {
  std::vector<const Mention*> trackers;
  for (const Mention& tracker : run.trackers) {
    if (tracker.kind == MentionKind::tracker && !is_outlived(tracker, run)) trackers.push_back(&tracker);
  }
  std::map<std::string_view, Saves> all_series;
  for (CheckpointFacts& one : run.checkpoints) {
    if (is_complete_step(one)) all_series[one.series].push_back(&one);
    for (const Mention* tracker : trackers)
      one.is_tracked |= names_own_checkpoint(tracker->value, name_of(one.location), one.step);
    one.is_committed |= one.is_tracked;
  }
  for (const auto& [name, saves] : all_series) {
    confirm_rising_steps(saves);
    const auto last = std::ranges::find_if(saves.rbegin(), saves.rend(), &CheckpointFacts::has_optimizer);
    for (auto one = last; one != saves.rend(); ++one)
      (*one)->is_stripped = (*one)->has_weights && !(*one)->has_optimizer;
  }
  pair_weights_with_optimizers(run);
}

// Optimizer state is often deleted from older saves. That does not make them partial, and nor does it excuse a new
// save.
Reasons find_partial_steps(Series series) {
  Reasons found = find_partial_among(series, [](const CheckpointFacts&) { return true; });
  if (std::ranges::any_of(series, &CheckpointFacts::is_stripped)) {
    std::erase_if(found, [](const auto& one) { return one.first->is_stripped; });
    found.merge(find_partial_among(series, [](const CheckpointFacts& one) { return one.is_stripped; }));
    found.merge(find_partial_among(series, [](const CheckpointFacts& one) { return one.has_optimizer; }));
  }
  return found;
}

Reasons find_partial_saves(std::span<const Series> all_series) {
  constexpr std::size_t kMostSeries = 1024;
  Reasons reasons;
  find_missing_parts(all_series, reasons);
  std::vector<Series> of_steps;
  for (const Series series : all_series) {
    // A save that was killed early may lack the very files that made the earlier steps uncertain.
    const auto is_step = [&](auto* one) { return one->step_is_certain || series.back()->step_is_certain; };
    std::vector<const CheckpointFacts*> steps;
    std::ranges::copy_if(series, std::back_inserter(steps), is_step);
    reasons.merge(find_partial_steps(steps));
    if (series.back()->step && of_steps.size() < kMostSeries) of_steps.push_back(series);
  }
  for (const Series series : of_steps) {
    if (series.size() < 2 || !is_complete_step(*series.back()) || series.back()->is_tracked) continue;
    for (const Series other : of_steps) find_missing_half(series, other, reasons);
  }
  return reasons;
}

Reasons find_saves_ahead_of_trackers(const RunFacts& run) {
  Reasons reasons;
  std::map<std::string_view, const CheckpointFacts*> tracked_by_series;
  for (const CheckpointFacts& one : run.checkpoints) {
    if (one.is_tracked && one.step) tracked_by_series[one.series] = &one;
  }
  for (const CheckpointFacts& one : run.checkpoints) {
    const auto tracked = tracked_by_series.find(one.series);
    if (tracked == tracked_by_series.end() || one.position() <= tracked->second->position()) continue;
    reasons[&one] = fmt::format("Its run's tracker names {}, so this save never finished or the run was rolled back.",
                                name_of(tracked->second->location));
  }
  return reasons;
}

}  // namespace ckptdb::model
