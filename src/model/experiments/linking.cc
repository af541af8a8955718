#include "model/experiments/linking.h"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <cctype>
#include <cmath>
#include <ranges>
#include <tuple>

#include "model/experiments/names.h"
#include "model/words.h"
#include "util/location.h"
#include "util/text.h"
#include "util/words.h"

namespace ckptdb::model {
namespace {

// Settings and times link a log only to an experiment whose common directory with it is this near to both.
constexpr std::size_t kLevelsToProject = 4;
constexpr std::size_t kMostCandidates = 64;
constexpr std::size_t kSmallProject = 32;

struct Comparison {
  int equal = 0;
  bool has_equal_fraction = false;
  std::string different;
};

// `lr` is the same setting as `optim/lr`, unless the other config has several settings that end so.
Comparison compare_settings(const Settings& one, const Settings& other, bool only_chief) {
  std::multimap<std::string_view, const Settings::value_type*> by_last_key;
  for (const auto& entry : other) by_last_key.emplace(last_key(entry.first), &entry);
  Comparison found;
  for (const auto& [name, value] : one) {
    const std::string_view key = last_key(name);
    const auto same = other.find(name);
    const Settings::value_type* theirs = same != other.end() ? &*same : nullptr;
    if (theirs == nullptr && by_last_key.count(key) == 1) {
      const Settings::value_type* only = by_last_key.find(key)->second;
      if ((key == name || key == only->first) && !one.contains(only->first)) theirs = only;
    }
    const double* a = std::get_if<double>(&value);
    const double* b = theirs != nullptr ? std::get_if<double>(&theirs->second) : nullptr;
    if (a == nullptr || b == nullptr || words::kVariesInRun.has_word_of(name)) continue;
    if (std::abs(*a - *b) <= 1e-6 * std::abs(*a)) {
      ++found.equal;
      found.has_equal_fraction |= *a != std::floor(*a);
    } else if (found.different.empty() && (!only_chief || words::kChiefSetting.has(key))) {
      found.different = name;
    }
  }
  return found;
}

// Jobs that ran side by side may share a rounded loss, so only one with many digits shows anything.
bool is_telling_score(std::string_view name, double value) {
  return words::kLoss.has_word_of(name) && std::abs(value * 1e4 - std::round(value * 1e4)) > 1e-3;
}

class Weigher {
 public:
  Weigher(const LogFacts& log, const ExperimentFacts& experiment, const Neighbours& neighbours, bool had_company)
      : log_(log),
        experiment_(experiment),
        neighbours_(neighbours),
        had_company_(had_company),
        base_(common_ancestor(experiment.location, log.folder)) {
    claim_.experiment = experiment.location;
  }

  Claim weigh() && {
    const bool is_near = !base_.empty() && levels_below(experiment_.location, base_) <= kLevelsToProject &&
                         levels_below(log_.folder, base_) <= kLevelsToProject;
    const bool is_in_project = is_near && is_within(experiment_.location, neighbours_.project_of(log_));
    weigh_records(is_near);
    weigh_scores();
    const NameFit fit = is_near ? fit_by_name(log_, experiment_.location) : NameFit::none;
    if (fit == NameFit::whole) add(kSameName, "It is named as the experiment is.");
    weigh_place();
    if (is_in_project && fit == NameFit::partial && do_times_agree(true))
      add(kPartOfName, "Its name has the experiment's in it.");
    if ((is_in_project || claim_.weight > 0) && do_times_agree(claim_.weight > 0))
      add(kTimesAgree, "The saves were written when it logged.");
    weigh_settings(claim_.weight > 0 || (is_in_project && !names_a_place_ &&
                                         names_of_log(log_, base_).size() <= (log_.is_tracker() ? 0 : 1)));
    if (claim_.weight > 0 && log_.head.started_ms != 0 && was_writing_during_saves()) claim_.weight |= kOverlaps;
    if (!other_place_.empty() && (claim_.weight & ~(kOverlaps | kInProject | kInside)) == 0)
      claim_.objection = fmt::format("Its setting {} names another place for the saves.", other_place_);
    if (claim_.objection.empty() && !has_equal_score_) claim_.objection = objection_of_times();
    return std::move(claim_);
  }

 private:
  void add(Weight weight, std::string_view why) {
    if ((claim_.weight & weight) != 0) return;
    claim_.weight |= weight;
    (claim_.why += claim_.why.empty() ? "" : " ") += why;
  }

  template <typename Visit>
  static void for_each_naming(const std::vector<Config>& configs, const Visit& visit) {
    for (const Config& config : configs) {
      for (const auto& [name, text] : config.settings->namings) visit(name, text);
    }
  }

  void weigh_records(bool is_near) {
    const std::string& id = log_.head.run_id;
    const bool is_rare_id = id.size() >= 8 && std::ranges::any_of(id, is_digit);
    if (!id.empty() && (is_near || is_rare_id) &&
        contains(experiment_.location.substr(base_.empty() ? 0 : base_.size() - 1) + '/', '/' + id + '/'))
      add(kRecorded, "The experiment's path has the run's id.");
    for_each_naming(log_.configs, [&](const std::string& name, const std::string& path) {
      const auto is_named = [&](const std::string& place) { return names_the_place(path, place, base_); };
      if (is_named(experiment_.location) || std::ranges::any_of(experiment_.runs, is_named))
        add(kRecorded, fmt::format("Its setting {} names the place of the saves.", name));
      const std::string last = telling_part(name_of(path));
      if (log_.is_tracker() && contains(path, "/") && !last.empty() && words::kWhereSavesGo.has_word_of(name) &&
          !words::kWeightsFile.has(last) && !contains(lowercase(experiment_.location), lowercase(name_of(path))))
        other_place_ = name;
      names_a_place_ |= contains(path, "/") && !key_of_path(path).empty() && !words::kLogDirectory.has_word_of(name);
    });
    for (const std::vector<Config>* configs : {&experiment_.saved, &experiment_.own}) {
      for_each_naming(*configs, [&](const std::string& name, const std::string& path) {
        const bool is_version =
            match_pattern("version_#", name_of(log_.folder)) || is_split_directory(name_of(log_.folder));
        const bool is_outside = base_ != experiment_.location;
        if (path == id ||
            (is_outside && (names_the_place(path, log_.folder, base_) || names_the_place(path, log_.location, base_) ||
                            (is_version && names_the_place(path, parent_of(log_.folder), base_)))))
          add(kRecorded, fmt::format("The experiment's setting {} names it.", name));
      });
    }
  }

  void weigh_scores() {
    std::string missing;
    for (const SaveFacts& save : experiment_.saves | std::views::reverse | std::views::take(kMostCandidates)) {
      for (const auto& [name, score] : save.scores) {
        if (!is_telling_score(name, score)) continue;
        for (const auto& [logged, curve] : log_.curves) {
          if (curve.width > 1 || !is_same_metric(name, logged)) continue;
          const auto is_within_of = [&, own = score](double share) {
            return std::ranges::any_of(curve.stretches,
                                       [&](const Stretch& one) { return std::abs(one.last.value - own) <= share; });
          };
          has_equal_score_ |= is_within_of(3e-7 * std::abs(score));
          const Amount step = save.counters.global_step;
          const bool should_be_there = step && names_a_validation(name) && curve.last_between(*step - 1, *step);
          if (should_be_there && !is_within_of(0.006 * std::max(1.0, std::abs(score)))) missing = name;
        }
      }
    }
    if (has_equal_score_) return add(kRecorded, "It has a score that a save records.");
    if (!missing.empty())
      claim_.objection = fmt::format("The {} that a save records is not among its values.", missing);
  }

  void weigh_place() {
    if (neighbours_.around(log_.folder) != experiment_.location) return;
    if (!neighbours_.has_others_within(experiment_.location))
      return add(kInside, "It lies in the experiment's directory.");
    if (names_of_log(log_, experiment_.location).empty())
      add(kInProject, "It lies in the experiment's directory, and nothing links it to an experiment below that.");
  }

  [[nodiscard]] bool was_writing_during_saves() const {
    return std::ranges::any_of(experiment_.saves, [&](const SaveFacts& save) {
      return save.time_ms >= log_.head.started_ms && save.time_ms <= log_.head.ended_ms + kSkewMs;
    });
  }

  // A job saves within moments of a validation, or of its end.
  [[nodiscard]] bool do_times_agree(bool has_other_evidence) const {
    const LogHead& head = log_.head;
    const std::int64_t lasted = head.ended_ms - head.started_ms;
    if (head.started_ms == 0 && log_.kind && has_other_evidence && experiment_.has_true_times())
      return std::abs(log_.modified_ms - experiment_.saves.back().time_ms) <= 30 * kSecondMs;
    if (head.started_ms == 0 || lasted < kMinuteMs) return false;
    std::vector<std::int64_t> times;
    for (const SaveFacts& save : experiment_.saves) {
      if (save.time_ms >= head.started_ms && save.time_ms <= head.ended_ms + kMinuteMs) times.push_back(save.time_ms);
    }
    // Among jobs that ran side by side, one or two moments may agree by chance.
    const bool stands_alone = had_company_ && !has_other_evidence;
    times.erase(std::unique(times.begin(), times.end(), [](auto a, auto b) { return b - a < 5 * kSecondMs; }),
                times.end());
    if (times.size() < (stands_alone ? 3 : 1)) return false;
    const bool has_several = times.size() > 1;
    if (!stands_alone &&
        std::abs(times.back() - head.ended_ms) <= std::min(lasted / 100, (has_several ? 30 : 10) * kSecondMs))
      return true;
    return has_several && std::ranges::any_of(log_.curves, [&](const auto& named) {
             const Curve& curve = named.second;
             if (curve.width > 1 || curve.last().time_ms == 0) return false;
             const std::int64_t margin = std::min(lasted / curve.count() / 30, kMinuteMs);
             return margin >= kSecondMs && std::ranges::all_of(times, [&](std::int64_t time) {
                      const auto next = std::ranges::partition_point(
                          curve.stretches, [&](const Stretch& one) { return one.last.time_ms < time - margin; });
                      return next != curve.stretches.end() && next->last.time_ms <= time + margin;
                    });
           });
  }

  // A job may adjust a setting after it has written its config, so strong evidence excuses a difference.
  void weigh_settings(bool may_link) {
    if (!may_link) return;
    const bool is_outside = base_ != experiment_.location;
    const std::vector<Config>& theirs = experiment_.saved.empty() && is_outside ? experiment_.own : experiment_.saved;
    std::string different;
    bool has_agreement = false;
    for (const Config& own : log_.configs) {
      for (const Config& other : theirs) {
        const Comparison found =
            compare_settings(*own.settings, *other.settings, claim_.weight >= kInside || claim_.weight == kInProject);
        if (!found.different.empty()) different = found.different;
        if (!found.different.empty() || found.equal == 0) continue;
        has_agreement |= found.has_equal_fraction || found.equal >= 3;
        const bool are_equal = found.equal >= 3 && found.has_equal_fraction &&
                               compare_settings(*own.settings, *other.settings, false).different.empty();
        if (are_equal) add(kEqualSettings, "Its settings are those of the saves.");
      }
    }
    const bool is_excused =
        has_agreement || has_equal_score_ || (claim_.weight >= kInside && (claim_.weight & kTimesAgree) != 0);
    if (!different.empty() && !is_excused)
      claim_.objection = fmt::format("Its setting {} differs from that of the saves.", different);
  }

  // A later job that saved nothing seldom got as far as the saves of the job before it.
  [[nodiscard]] bool reaches_last_save() const {
    const SaveFacts& save = experiment_.saves.back();
    const std::int64_t step = save.step.value_or(save.counters.global_step.value_or(0));
    return std::ranges::any_of(log_.curves,
                               [&](const auto& named) { return named.second.last().step >= step - step / 10 - 1; });
  }

  // A copy makes files newer, so a save that is newer than the log shows something only if neither was copied.
  [[nodiscard]] std::string objection_of_times() const {
    const LogHead& head = log_.head;
    const std::vector<SaveFacts>& saves = experiment_.saves;
    // A file cannot be older than its records, so the storage's clock is wrong.
    if (log_.modified_ms + kSkewMs < head.started_ms) return {};
    const bool is_inside = (claim_.weight & (kInside | kInProject)) != 0;
    // A zip or a file share may shift the times of files by a time zone.
    const std::int64_t slack = is_inside && reaches_last_save() ? kDayMs : kSkewMs;
    if (std::max(head.started_ms, head.not_before_ms) > saves.back().time_ms + slack && !starts_midway(log_.curves) &&
        !is_evaluation(log_))
      return "Its job started from scratch after the last save was written.";
    const bool is_original = head.ended_ms != 0 && std::abs(log_.modified_ms - head.ended_ms) <= kSkewMs;
    if (!log_.kind || !experiment_.has_true_times() || (!is_original && (head.ended_ms != 0 || is_inside))) return {};
    const std::int64_t span = saves.back().time_ms - saves.front().time_ms;
    const std::int64_t margin = (is_original && !is_inside ? kSkewMs : kDayMs) + span / (std::ssize(saves) - 1);
    return log_.modified_ms + margin < saves.front().time_ms ? "It ended before the first save was written." : "";
  }

  const LogFacts& log_;
  const ExperimentFacts& experiment_;
  const Neighbours& neighbours_;
  bool had_company_;  // Several of the candidates saved while the log was written.
  std::string_view base_;
  Claim claim_;
  bool has_equal_score_ = false;
  std::string other_place_;     // The setting that says that the log's job saved somewhere else.
  bool names_a_place_ = false;  // The log's settings say where its job saved.
};

// A job may read the clock or a counter twice, so its log can get the number that another job gave its saves.
const Claim* rival_of_a_number(std::span<const Claim> strongest_first) {
  const Claim& best = strongest_first.front();
  const auto is_letter = [](unsigned char c) { return std::isalpha(c) != 0; };
  if ((best.weight & ~kOverlaps) != kSameName || std::ranges::any_of(name_of(best.experiment), is_letter))
    return nullptr;
  const auto rival =
      std::ranges::find_if(strongest_first, [](const Claim& one) { return (one.weight & kTimesAgree) != 0; });
  return rival == strongest_first.end() ? nullptr : &*rival;
}

}  // namespace

Neighbours::Neighbours(std::map<std::string, Outline, std::less<>> experiments) : experiments_(std::move(experiments)) {
  for (const auto& [location, outline] : experiments_) {
    by_key_.emplace(key_of_path(location), location);
    in_order_.emplace_back(location, outline);
  }
}

std::string_view Neighbours::around(std::string_view location) const {
  for (;; location = parent_of(location)) {
    if (const auto found = experiments_.find(location); found != experiments_.end()) return found->first;
    if (is_top(location)) return {};
  }
}

bool Neighbours::has_others_within(std::string_view directory) const {
  const std::string prefix = child_of(directory, "");
  for (auto one = experiments_.lower_bound(prefix); one != experiments_.end() && one->first.starts_with(prefix);
       ++one) {
    if (!words::kStartingPoint.has_word_of(one->first.substr(prefix.size()))) return true;
  }
  return false;
}

std::vector<std::string> Neighbours::matching(const std::string& pattern) const {
  const std::string prefix = pattern.substr(0, pattern.find('*'));
  if (prefix == pattern) {
    const std::string_view nearest = around(pattern);
    if (nearest == pattern || (!nearest.empty() && nearest.size() >= highest_home_of(pattern).size()))
      return {std::string(nearest)};
  }
  std::vector<std::string> found;
  for (auto one = experiments_.lower_bound(prefix); one != experiments_.end() && one->first.starts_with(prefix);
       ++one) {
    if (glob_matches(pattern, one->first) || glob_matches(pattern + "/*", one->first)) found.push_back(one->first);
  }
  return found;
}

std::string_view Neighbours::project_of(const LogFacts& log) const {
  std::string_view project = log.folder;
  for (std::size_t level = 0; level < kLevelsToProject && !is_top(project); ++level, project = parent_of(project)) {
    if (experiments_.contains(project) || (has_others_within(project) && !telling_part(name_of(project)).empty()))
      break;
  }
  return project;
}

std::vector<std::string> Neighbours::candidates_for(const LogFacts& log) const {
  const std::string_view enclosing = around(log.folder);
  if (!enclosing.empty() && !has_others_within(enclosing)) return {std::string(enclosing)};
  const std::string_view project = project_of(log);
  std::vector<std::string_view> found;
  if (!enclosing.empty()) found.push_back(enclosing);

  std::vector<std::string> keys = names_of_log(log, project);
  keys.push_back(key_of_path(log.folder));
  for (const std::string_view clue : split(log.clues, '\n'))
    keys.emplace_back(clue.substr(clue.starts_with('/') ? 1 : 0));
  for (const std::string& key : keys) {
    std::vector<std::string_view> named;
    for (auto [one, end] = by_key_.equal_range(key); one != end && !key.empty(); ++one) named.push_back(one->second);
    if (named.size() > kMostCandidates) {
      std::ranges::stable_sort(named, std::greater(), [&](std::string_view one) {
        return std::pair(fit_by_name(log, one), common_ancestor(one, log.folder).size());
      });
      named.resize(kMostCandidates);
    }
    found.insert(found.end(), named.begin(), named.end());
  }

  std::vector<std::string_view> all;
  std::vector<std::string_view> at_its_time;
  const std::int64_t end = log.head.ended_ms != 0 ? log.head.ended_ms : log.modified_ms;
  const std::int64_t start = log.head.started_ms != 0 ? log.head.started_ms : end;
  const std::string prefix = child_of(project, "");
  const auto first = std::ranges::lower_bound(in_order_, prefix, {}, &decltype(in_order_)::value_type::first);
  const auto last =
      std::partition_point(first, in_order_.end(), [&](const auto& one) { return one.first.starts_with(prefix); });
  for (const auto& [location, outline] : std::span(first, last)) {
    if (all.size() <= kSmallProject) all.push_back(location);
    if (outline.first_saved_ms <= end + kSkewMs && outline.last_saved_ms + kSkewMs >= start)
      at_its_time.push_back(location);
    if (at_its_time.size() > kMostCandidates) break;
  }
  // Where many jobs ran at once, times could fit by chance.
  if (at_its_time.size() > kMostCandidates) at_its_time.clear();
  const std::vector<std::string_view>& near = all.size() <= kSmallProject ? all : at_its_time;
  found.insert(found.end(), near.begin(), near.end());
  std::ranges::sort(found);
  found.erase(std::unique(found.begin(), found.end()), found.end());
  return {found.begin(), found.end()};
}

Claim choose_experiment(const LogFacts& log, std::span<const ExperimentFacts* const> candidates,
                        const Neighbours& neighbours) {
  std::vector<Claim> claims;
  const auto ran_with_log = [&](const ExperimentFacts* one) {
    return one->saves.front().time_ms < log.head.ended_ms + kSkewMs && one->saves.back().time_ms > log.head.started_ms;
  };
  const bool had_company = std::ranges::count_if(candidates, ran_with_log) > 1;
  for (const ExperimentFacts* experiment : candidates) {
    Claim claim = Weigher(log, *experiment, neighbours, had_company).weigh();
    // A log that is contradicted stays with the experiment that it seems to be of, and goes to no other.
    const bool is_weak = claim.weight < kInside && (claim.weight & kInProject) == 0;
    if (claim.weight > 0 && (claim.objection.empty() || !is_weak)) claims.push_back(std::move(claim));
  }
  if (claims.empty()) return {.why = "No path, id, name, setting, score or time links it to an experiment."};
  const auto rank = [](const Claim& claim) {
    return std::tuple(std::bit_width(claim.weight), claim.objection.empty(), claim.weight);
  };
  std::ranges::stable_sort(claims, std::greater(), rank);
  if (const Claim* rival = rival_of_a_number(claims)) {
    return {.why = fmt::format("It has the number of {}, but the times of {}. --link can settle it.",
                               claims[0].experiment, rival->experiment)};
  }
  if (claims.size() == 1 || rank(claims[0]) != rank(claims[1])) return std::move(claims[0]);
  return {.why = fmt::format("It fits {} and {} equally. --link can settle it.", claims[0].experiment,
                             claims[1].experiment)};
}

std::string difference_between(const Settings& one, const Settings& other, bool only_chief) {
  return compare_settings(one, other, only_chief).different;
}

bool starts_midway(const Curves& curves) {
  const auto longest = std::ranges::max_element(curves, {}, [](const auto& named) { return named.second.count(); });
  if (longest == curves.end() || longest->second.count() < 2) return false;
  const Curve& curve = longest->second;
  const auto first = static_cast<double>(curve.first().step);
  const double interval = (static_cast<double>(curve.last().step) - first) / static_cast<double>(curve.count() - 1);
  const auto has_later_epoch = [](const auto& named) {
    return named.second.is_epoch && named.second.first().value >= 2;
  };
  return first > 1.5 * interval || std::ranges::any_of(curves, has_later_epoch);
}

bool is_evaluation(const LogFacts& log) {
  if (names_a_validation(name_of(log.folder))) return true;
  if (log.kind != LogKind::tensorboard && !log.is_tracker()) return names_a_validation(name_of(log.location));
  return !log.curves.empty() && std::ranges::all_of(log.curves, [](const auto& named) {
    return named.second.count() == 1 && (named.second.is_epoch || names_a_validation(named.first));
  });
}

bool is_same_metric(std::string_view one, std::string_view other) {
  const auto letters = [](std::string_view name) {
    return name | std::views::filter([](unsigned char c) { return std::isalnum(c) != 0; }) |
           std::views::transform([](unsigned char c) { return std::tolower(c); });
  };
  return std::ranges::equal(letters(one), letters(other));
}

}  // namespace ckptdb::model
