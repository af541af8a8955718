#include "model/experiments/attempts.h"

#include <fmt/format.h>

#include <algorithm>
#include <ranges>
#include <set>
#include <tuple>
#include <utility>

#include "model/experiments/names.h"
#include "model/words.h"
#include "util/location.h"
#include "util/text.h"
#include "util/words.h"

namespace ckptdb::model {
namespace {

using Logs = std::vector<ClaimedLog*>;

// An event file's name has the time at which its job started, even if its records have none.
std::int64_t start_of(const LogFacts& log) {
  const std::optional<std::string_view> in_name = match_pattern("*.tfevents.(#)*", name_of(log.location));
  const std::int64_t seconds = in_name ? parse_digits(*in_name).value_or(0) : 0;
  return in_name && seconds < INT64_MAX / kSecondMs ? seconds * kSecondMs : log.head.started_ms;
}

void sort_by_start(Logs& logs) {
  const bool have_times = std::ranges::all_of(logs, [](const ClaimedLog* one) { return start_of(one->log) != 0; });
  std::ranges::sort(logs, [&](const ClaimedLog* a, const ClaimedLog* b) {
    const auto key = [&](const ClaimedLog* one) {
      return have_times ? std::pair(start_of(one->log), one->log.head.started_ms)
                        : std::pair<std::int64_t, std::int64_t>();
    };
    return key(a) != key(b) ? key(a) < key(b) : natural_less(a->log.location, b->log.location);
  });
}

bool has_split_prefix(std::string_view tag) {
  const std::size_t slash = tag.find('/');
  return slash != std::string_view::npos && words::kSplit.has_word_of(tag.substr(0, slash));
}

// The split that a log's name or directory gives, such as `validation`. The experiment's own name gives none.
std::string split_of(const LogFacts& log, std::string_view experiment) {
  if (is_table(log.kind)) {
    for (const std::string& word : words_of(name_of(log.location))) {
      if (words::kSplit.has(word) || words::kPartOfJob.has(word)) return word;
    }
  }
  const std::string name(name_of(log.folder));
  const std::string own = key_of_path(experiment);
  if (log.is_tracker() || log.folder == experiment || name == name_of(experiment) ||
      (words::kSplit.has_word_of(own) && contains(telling_part(name), own)))
    return "";
  // PyTorch's default name has the time and the host, which differ after a restart. Only its suffix names a split.
  const bool is_default = glob_matches("?????_[0-2]?-[0-5]?-[0-5]?_*", name);
  const std::string telling = is_default && !words_of(name).empty() ? words_of(name).back() : name;
  return words::kSplit.has_word_of(telling) ? telling : "";
}

// `add_scalars("loss", {"a": ...})` writes the tag `loss` to `loss_a`, or with tensorboardX to `loss/a`.
bool is_one_of_scalars(const LogFacts& log) {
  if (log.kind != LogKind::tensorboard || log.curves.size() != 1) return false;
  std::string tag = log.curves.begin()->first;
  if (parent_of(log.folder).ends_with('/' + tag)) return true;
  std::ranges::replace(tag, '/', '_');
  return name_of(log.folder).starts_with(tag + '_');
}

// The logs of one kind that belong to one fit: its attempts, its splits and its ranks.
struct Fit {
  Logs logs;
  Curves curves;
  unsigned weight = 0;
  LogHead head{};
  bool is_evaluation = true;
};

class Joiner {
 public:
  Joiner(const ExperimentFacts& experiment, const std::function<void(LogFacts&)>& load)
      : experiment_(experiment), load_(load) {}

  Curves join_kind(Logs logs) {
    sort_by_start(logs);
    excuse_earlier_attempts(logs);
    std::erase_if(logs, [](const ClaimedLog* one) { return !one->why_not.empty(); });
    find_shared_names(logs);
    std::vector<std::pair<std::string, Logs>> homes;
    std::map<std::string, std::size_t> places;
    for (ClaimedLog* one : logs) {
      const auto [place, is_new] =
          places.try_emplace(home_of(one->log) + (has_saved_nothing(*one) ? "/later" : ""), homes.size());
      if (is_new) homes.emplace_back(place->first, Logs());
      homes[place->second].second.push_back(one);
    }
    Fit kept;
    for (const auto& [home, members] : homes) add_fit(kept, fit_of(members));
    if (!tie_.empty()) reject(kept, std::exchange(tie_, ""));
    for (ClaimedLog* one : kept.logs) one->is_linked = true;
    return std::move(kept.curves);
  }

  Joined joined;

 private:
  // An attempt whose saves have all been deleted contradicts those that are left, but a later attempt goes on from it.
  void excuse_earlier_attempts(const Logs& logs) {
    Amount resumed_at;
    const bool has_objection =
        std::ranges::any_of(logs, [](const ClaimedLog* one) { return !one->claim.objection.empty(); });
    for (auto one = logs.rbegin(); has_objection && one != logs.rend(); ++one) {
      ClaimedLog& claimed = **one;
      claimed.why_not = claimed.claim.objection;
      if (!claimed.why_not.empty() && !resumed_at) continue;
      load_(claimed.log);
      const Curves curves = std::exchange(claimed.log.curves, {});
      const auto longest = std::ranges::max_element(curves, {}, [](const auto& named) { return named.second.count(); });
      if (longest == curves.end() || is_evaluation(claimed.log)) continue;
      const Curve& curve = longest->second;
      if (!claimed.why_not.empty()) {
        if (curve.first().step >= *resumed_at || curve.last().step < *resumed_at / 2) continue;
        claimed.why_not.clear();
        claimed.claim.why += " A later attempt goes on from it.";
      }
      resumed_at = starts_midway(curves) ? Amount(curve.first().step) : std::nullopt;
    }
  }

  // A table keeps the names of its columns, unless a table of another split has them too.
  void find_shared_names(const Logs& logs) {
    shared_names_.clear();
    std::set<std::string> splits;
    for (const ClaimedLog* one : logs) splits.insert(split_of(one->log, experiment_.location));
    if (splits.size() < 2 || logs.front()->log.kind == LogKind::tensorboard) return;
    std::map<std::string, std::string> first_splits;
    for (ClaimedLog* one : logs) {
      load_(one->log);
      const std::string split = split_of(one->log, experiment_.location);
      for (const auto& [name, curve] : std::exchange(one->log.curves, {})) {
        if (first_splits.try_emplace(name, split).first->second != split) shared_names_.insert(name);
      }
    }
  }

  // Such a job must not cost the saves before it their curves by starting from scratch.
  [[nodiscard]] bool has_saved_nothing(const ClaimedLog& one) const {
    return one.log.head.started_ms > experiment_.saves.back().time_ms && !one.log.head.purged_from;
  }

  // The logs with one home are taken for one fit without any test.
  [[nodiscard]] std::string home_of(const LogFacts& log) const {
    if (log.is_tracker()) return log.head.run_id;
    std::string_view folder = log.folder;
    const std::string_view name = name_of(folder);
    const bool is_of_rank = words::kProcess.has_word_of(name) && words_of(name).size() == 1;
    if (folder != experiment_.location && (is_split_directory(name) || is_of_rank)) folder = parent_of(folder);
    const std::string stem = log.kind == LogKind::tensorboard ? "" : telling_stem(name_of(log.location));
    return std::string(folder) + '/' +
           (all_digits(stem) || words::kProcess.has_word_of(stem) || names_parts_of_one_job(stem, "") ? "" : stem);
  }

  Curves named_curves(LogFacts& log) const {
    const std::string split =
        is_one_of_scalars(log) ? std::string(name_of(log.folder)) : split_of(log, experiment_.location);
    Curves curves = std::exchange(log.curves, {});
    if (split.empty()) return curves;
    Curves named;
    const bool is_series = log.kind == LogKind::tensorboard && curves.size() == 1 && !is_split_directory(split) &&
                           !words::kSplit.has_word_of(split);
    for (auto& [name, curve] : curves) {
      const bool needs_prefix =
          log.kind == LogKind::tensorboard
              ? is_series || !has_split_prefix(name) || split.starts_with(name.substr(0, name.find('/')) + '_')
              : shared_names_.contains(name);
      const bool is_plain_epoch = curve.is_epoch && log.kind != LogKind::tensorboard && !names_a_validation(split);
      named.emplace(needs_prefix && !is_plain_epoch ? split + '/' + name : name, std::move(curve));
    }
    return named;
  }

  // wandb counts its calls from 0 again in each attempt, although the epochs go on.
  static void continue_count(const Curves& earlier, Curves& later) {
    const auto old = earlier.find("epoch");
    const auto now = later.find("epoch");
    if (old == earlier.end() || now == later.end() || now->second.axis != Axis::unstated ||
        now->second.first().step > old->second.first().step || !(now->second.first().value > old->second.first().value))
      return;
    // The new attempt goes after all that the old one logged before it began that epoch.
    const double epoch = now->second.first().value;
    const auto begun =
        std::ranges::find_if(old->second.stretches, [&](const Stretch& one) { return one.last.value >= epoch; });
    std::int64_t end = 0;
    for (const auto& [name, curve] : earlier) end = std::max(end, curve.last().step);
    if (end > INT32_MAX || now->second.first().step < 0) return;
    const std::int64_t shift =
        begun == old->second.stretches.end() ? end + 1 : begun->first.step - now->second.first().step;
    for (auto& [name, curve] : later) {
      if (curve.last().step > INT32_MAX || shift < 0) continue;
      for (Stretch& one : curve.stretches) {
        for (Point* point : {&one.first, &one.last, &one.low, &one.high, &one.bad}) point->step += shift;
      }
    }
  }

  Fit fit_of(const Logs& logs) {
    Fit fit{logs};
    for (ClaimedLog* one : logs) {
      LogFacts& log = one->log;
      load_(log);
      fit.is_evaluation &= is_evaluation(log);
      joined.times[log.id] = {is_evaluation(log) ? 0 : std::max(log.head.started_ms, log.head.not_before_ms),
                              log.modified_ms, (one->claim.weight & kInside) != 0};
      one->has_trained = (one->claim.weight & kOverlaps) != 0 ||
                         std::ranges::any_of(log.curves, [](const auto& named) { return named.second.count() > 1; });
      Curves curves = named_curves(log);
      if (log.head.purged_from) purge_split(fit.curves, *log.head.purged_from, log);
      continue_count(fit.curves, curves);
      overlay(fit.curves, std::move(curves));
      fit.weight = std::max(fit.weight, one->claim.weight);
      fit.head.note_time(log.head.started_ms);
      fit.head.note_time(log.head.ended_ms);
    }
    return fit;
  }

  // A purge concerns the curves of its own directory.
  void purge_split(Curves& curves, std::int64_t step, const LogFacts& log) const {
    const std::string split = split_of(log, experiment_.location);
    for (auto& [name, curve] : curves) {
      if (split.empty() || name.starts_with(split + '/')) curve.cut_from(step);
    }
    std::erase_if(curves, [](const auto& named) { return named.second.stretches.empty(); });
  }

  static void reject(Fit& fit, const std::string& why) {
    for (ClaimedLog* one : std::exchange(fit, {}).logs) one->why_not = why;
  }

  void add_fit(Fit& kept, Fit next) {
    continue_count(kept.curves, next.curves);
    const Overlap overlap = overlap_of(kept.curves, next.curves);
    const bool is_rival = overlap == Overlap::anew || (overlap == Overlap::none && starts_again(kept, next));
    if (!is_rival) {
      overlay(kept.curves, std::move(next.curves));
      kept.logs.insert(kept.logs.end(), next.logs.begin(), next.logs.end());
      kept.weight = std::max(kept.weight, next.weight);
      kept.head.note_time(next.head.ended_ms);
      return;
    }
    joined.is_contested = true;
    const std::string other = kept.logs.back()->log.location;
    const std::string later = next.logs.back()->log.location;
    if (next.weight < kept.weight)
      return reject(next, fmt::format("It is of another fit than {}, which fits the saves better.", other));
    const bool ran_together = next.head.started_ms != 0 && next.head.started_ms + kSecondMs < kept.head.ended_ms;
    const bool is_tie = next.weight == kept.weight && next.weight < kVouched &&
                        (ran_together || (next.weight < kInside && (next.weight & kInProject) == 0));
    tie_ = is_tie
               ? fmt::format("It and {} are of different fits, and fit the saves equally. --link can settle it.", other)
               : "";
    reject(kept,
           is_tie
               ? fmt::format("It and {} are of different fits, and fit the saves equally. --link can settle it.", later)
               : fmt::format("{} started from scratch in its place.", later));
    kept = std::move(next);
  }

  // A fit of a few points does not show by its steps that it has started from scratch.
  static bool starts_again(const Fit& kept, const Fit& next) {
    return !next.is_evaluation && !starts_midway(next.curves) &&
           std::ranges::any_of(next.curves, [&](const auto& named) {
             const auto old = kept.curves.find(named.first);
             return old != kept.curves.end() && names_a_rating(named.first) &&
                    named.second.first().step <= old->second.first().step &&
                    std::abs(named.second.first().value - old->second.first().value) >
                        1e-5 * std::abs(old->second.first().value);
           });
  }

  const ExperimentFacts& experiment_;
  const std::function<void(LogFacts&)>& load_;
  std::set<std::string> shared_names_;
  std::string tie_;  // Why the fit that is kept so far cannot be linked either.
};

// A job may give one curve to several loggers, or change its logger when it resumes.
void add_other_kind(Curves& curves, Curves more) {
  for (auto& [name, curve] : more) {
    const auto [old, is_new] = curves.try_emplace(name);
    Curve& known = old->second;
    if (!is_new && known.axis == curve.axis && curve.last().step < known.first().step) std::swap(known, curve);
    if (!is_new && known.axis == curve.axis && curve.first().step > known.last().step && curve.count() > 1) {
      known.stretches.insert(known.stretches.end(), curve.stretches.begin(), curve.stretches.end());
      known.width = std::max(known.width, curve.width);
    } else if (is_new || std::pair(curve.count(), curve.last().time_ms != 0) >
                             std::pair(known.count(), known.last().time_ms != 0)) {
      known = std::move(curve);
    }
  }
}

// A folder with configs and no log may be of an attempt that never began to train.
void add_configs(std::vector<Config>& configs, const LogFacts& log) {
  for (const Config& config : log.configs) {
    const auto differs = [&](const Config& known) {
      return !difference_between(*known.settings, *config.settings, true).empty();
    };
    if (log.kind || std::ranges::none_of(configs, differs)) configs.push_back(config);
  }
}

// Hugging Face's Trainer logs a loss of NaN as 0, and only its `grad_norm` gives that away.
void restore_hidden_nan(Curve& curve, std::int64_t from) {
  const std::size_t first = curve.up_to(from) != nullptr ? curve.up_to(from) - curve.stretches.data() : 0;
  for (Stretch& one : std::span(curve.stretches).subspan(first)) {
    for (Point* point : {&one.first, &one.last, &one.low, &one.high}) {
      if (point->step >= from && point->value == 0) point->value = NAN;
    }
    if (!one.low.is_finite()) one.low = one.first.is_finite() ? one.first : one.high;
    if (one.is_all_bad()) std::tie(one.bad, one.leading_gap) = std::pair(one.first, one.count);
  }
}

// Only a loss shows a divergence. One that was never finite may only be unmeasured, unless no loss ever was finite.
void decide_divergence(Joined& joined) {
  std::map<std::string_view, Curve::Figures> all;
  std::vector<std::string_view> finite_names;
  Amount norm_is_bad_from;
  for (const auto& [name, curve] : joined.curves) {
    const Curve::Figures& figures = all[name] = curve.figures();
    if (figures.has_finite) finite_names.emplace_back(name);
    if (name.ends_with("grad_norm"))
      norm_is_bad_from = figures.has_finite ? figures.diverged_step : figures.non_finite_step;
  }
  const bool has_finite_loss =
      std::ranges::any_of(finite_names, [](auto name) { return words::kLoss.has_word_of(name); });
  for (auto& [name, curve] : joined.curves) {
    const Curve::Figures& figures = all[name];
    Amount step = !figures.has_finite && !has_finite_loss ? figures.non_finite_step : figures.diverged_step;
    if (!step && norm_is_bad_from && curve.last().value == 0 && words::kLoss.has_word_of(name))
      restore_hidden_nan(curve, *(step = norm_is_bad_from));
    // An upgraded index has no time for a log, and keeps its rows as they were until it reads the log again.
    const bool is_upgraded = joined.times.at(curve.stretches.back().log).modified_ms == 0;
    if (step && (is_upgraded || can_condemn(name, finite_names))) joined.diverged_steps.emplace(name, *step);
  }
}

// One folder may hold the saves of several jobs, as `vit_epoch_3.pt` and `mlp_epoch_3.pt`, with a log named for each.
// The other logs are under the empty name.
std::map<std::string, Logs> by_series_named(const ExperimentFacts& experiment, std::vector<ClaimedLog>& logs) {
  std::set<std::string> series;
  std::set<std::string_view> seen;
  for (const SaveFacts& save : experiment.saves) {
    if (!logs.empty() && seen.insert(save.series).second) series.insert(telling_series(name_of(save.series)));
  }
  series.erase("");
  if (series.size() < 2 || names_parts_of_one_job(*series.begin(), *series.rbegin())) series.clear();
  std::map<std::string, Logs> found;
  for (ClaimedLog& one : logs) {
    std::vector<std::string> names = names_of_log(one.log, common_ancestor(experiment.location, one.log.folder));
    for (const std::string_view clue : split(one.log.clues, '\n')) names.emplace_back(clue);
    const auto name = std::ranges::find_if(names, [&](const std::string& own) { return series.contains(own); });
    found[name != names.end() ? *name : ""].push_back(&one);
  }
  return found;
}

}  // namespace

Joined join_logs(const ExperimentFacts& experiment, std::vector<ClaimedLog>& logs,
                 const std::function<void(LogFacts&)>& load) {
  std::map<std::optional<LogKind>, Logs> by_kind;
  Joiner joiner(experiment, load);
  Joined& joined = joiner.joined;
  for (const auto& [series, members] : by_series_named(experiment, logs)) {
    std::map<std::optional<LogKind>, Logs> own;
    for (ClaimedLog* one : members) (series.empty() ? by_kind : own)[one->log.kind].push_back(one);
    for (const auto& [kind, of_kind] : own) add_other_kind(joined.by_series[series], joiner.join_kind(of_kind));
  }
  for (auto& [kind, members] : by_kind | std::views::reverse) {
    add_other_kind(joined.curves, joiner.join_kind(members));
    std::erase_if(members, [](const ClaimedLog* one) { return !one->is_linked; });
    sort_by_start(members);
    const auto with_configs =
        std::find_if(members.rbegin(), members.rend(), [](const ClaimedLog* one) { return !one->log.configs.empty(); });
    if (with_configs != members.rend()) add_configs(joined.configs, (*with_configs)->log);
    for (const ClaimedLog* one : members) {
      const auto rank = [](const LogFacts& log) { return log.head.started_ms + (log.is_tracker() ? kSkewMs : 0); };
      if (kind && one->has_trained && (joined.newest == nullptr || rank(one->log) >= rank(*joined.newest)))
        joined.newest = &one->log;
    }
  }
  decide_divergence(joined);
  // These come after the divergence is decided, since one job's must not condemn the saves of another.
  for (const auto& [series, curves] : joined.by_series) {
    for (const auto& [name, curve] : curves) joined.curves.emplace(series + '/' + name, curve);
  }
  return std::move(joined);
}

}  // namespace ckptdb::model
