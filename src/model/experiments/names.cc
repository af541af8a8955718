#include "model/experiments/names.h"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <map>

#include "model/words.h"
#include "util/location.h"
#include "util/result.h"
#include "util/text.h"
#include "util/words.h"

namespace ckptdb::model {
namespace {

using Tokens = std::vector<std::string>;

Tokens tokens_of(std::string_view name) {
  Tokens tokens(1);
  for (const char c : lowercase(name)) {
    if (!contains("_-=: ", {&c, 1})) {
      tokens.back() += c;
    } else if (!tokens.back().empty()) {
      tokens.emplace_back();
    }
  }
  if (tokens.back().empty()) tokens.pop_back();
  return tokens;
}

bool is_common_word(std::string_view word) {
  return words::kLogDirectory.has(word) || words::kLog.has(word) || words::kSavesDirectory.has(word) ||
         words::kOutput.has(word) || words::kResultsDirectory.has(word) || words::kFillerOfName.has(word) ||
         words::kTrackerDirectory.has(word) || words::kAboveSaves.has(word) || words::kConfig.has(word);
}

bool is_split_word(std::string_view word) { return words::kSplit.has(word); }

std::string without_ends(Tokens tokens, bool (*is_dropped)(std::string_view)) {
  while (!tokens.empty() && is_dropped(tokens.back())) tokens.pop_back();
  tokens.erase(tokens.begin(), std::ranges::find_if_not(tokens, is_dropped));
  return joined(tokens, "_");
}

bool is_common_or_split(std::string_view word) { return is_common_word(word) || is_split_word(word); }

// A date or a time at either end of a name has at least six digits in all.
std::string without_date(const std::string& name) {
  const Tokens tokens = tokens_of(name);
  const auto is_part_of_date = [](const std::string& token) {
    return all_digits(token) || match_pattern("#t#", token);
  };
  const auto digits = [](auto from, auto to) { return joined(Tokens(from, to), "").size(); };
  auto begin = std::ranges::find_if_not(tokens, is_part_of_date);
  if (digits(tokens.begin(), begin) < 6) begin = tokens.begin();
  auto end = tokens.end();
  while (end != begin && is_part_of_date(*std::prev(end))) --end;
  // In `resnet_50_20260601`, the date starts at the first number that has a year's length or more.
  end = std::find_if(end, tokens.end(), [](const std::string& token) { return token.size() >= 4; });
  return joined(Tokens(begin, digits(end, tokens.end()) < 6 ? tokens.end() : end), "_");
}

// PyTorch names a directory `Dec25_19-20-07_HOST`, and adds the job's comment. The event file's name has the host too.
std::string_view without_date_and_host(std::string_view directory, std::string_view file) {
  const std::optional<std::string_view> rest = match_pattern("*%%_%%-%%-%%_(*)", directory);
  const std::optional<std::string_view> host = match_pattern("*.tfevents.#.(*)", file);
  if (!rest || !host || directory.size() - rest->size() != 15) return directory;
  const std::size_t same = std::ranges::mismatch(*rest, *host).in1 - rest->begin();
  return same == host->size() || (*host)[same] == '.' ? rest->substr(same) : *rest;
}

std::vector<std::string_view> components_below(std::string_view location, std::string_view ancestor) {
  if (location.size() <= ancestor.size()) return {};
  return split(ancestor.empty() ? location : relative_to(location, ancestor), '/');
}

// One directory or file on the way to a log.
struct Level {
  std::string name;
  std::string bare;     // Without a date or a version. If it is empty, the level need not match.
  bool is_top = false;  // It lies directly in the project, so it may be the name of a whole tree.
};

std::vector<Level> levels_of(const LogFacts& log, std::string_view ancestor) {
  std::vector<Level> levels;
  for (const std::string_view part : components_below(log.folder, ancestor)) {
    if (log.is_tracker() && (words::kTrackerDirectory.has(part) || contains(part, log.head.run_id))) return levels;
    std::string name = telling_part(without_date_and_host(part, name_of(log.location)));
    const bool is_version = match_pattern("version_#", part) || is_split_directory(part);
    levels.push_back({name, is_version ? "" : without_date(name), levels.empty()});
  }
  if (is_table(log.kind)) {
    const std::string stem = telling_stem(name_of(log.location));
    levels.push_back({stem, without_date(stem)});
  }
  std::erase_if(levels, [](const Level& level) { return level.name.empty(); });
  return levels;
}

// The first name on either side may be that of a whole tree, as `tbx` is in `tbx/NAME`.
NameFit fit_of_levels(const std::vector<Level>& levels, const Tokens& names, bool may_skip_a_name) {
  auto name = names.rbegin();
  std::size_t strangers = 0;
  bool has_inner_stranger = false;
  for (auto level = levels.rbegin(); level != levels.rend(); ++level) {
    if (name != names.rend() && (*name == level->name || *name == level->bare)) {
      ++name;
    } else if (!level->bare.empty()) {
      ++strangers;
      has_inner_stranger |= name == names.rbegin() || !level->is_top;
    }
  }
  if (name == names.rbegin()) return NameFit::none;
  const std::size_t unmatched = strangers + (names.rend() - name);
  return unmatched <= 1 && !has_inner_stranger && (name == names.rend() || may_skip_a_name) ? NameFit::whole
                                                                                            : NameFit::partial;
}

bool has_within(const std::string& name, const std::string& part) {
  return (part.size() >= 6 || !all_digits(part)) && contains('_' + name + '_', '_' + part + '_');
}

// A `{name}` or `*` takes the least text that lets the rest match.
bool match_rule(std::string_view pattern, std::string_view text, std::map<std::string, std::string>& found) {
  if (pattern.empty()) return text.empty() || text[0] == '/';
  if (pattern[0] != '{' && pattern[0] != '*')
    return text.starts_with(pattern[0]) && match_rule(pattern.substr(1), text.substr(1), found);
  const std::size_t end = pattern[0] == '{' ? pattern.find('}') : 0;
  for (std::size_t length = end > 0 ? 1 : 0; length <= std::min(text.size(), text.find('/')); ++length) {
    if (!match_rule(pattern.substr(end + 1), text.substr(length), found)) continue;
    if (end > 0) found.emplace(pattern.substr(0, end + 1), text.substr(0, length));
    return true;
  }
  return false;
}

// Returns nothing if a brace is not closed.
std::optional<Tokens> braces_in(std::string_view pattern) {
  Tokens names;
  for (std::size_t at = 0; (at = pattern.find_first_of("{}", at)) != std::string_view::npos;) {
    const std::size_t end = pattern.find_first_of("{}/", at + 1);
    if (pattern[at] != '{' || end == std::string_view::npos || pattern[end] != '}' || end == at + 1)
      return std::nullopt;
    names.emplace_back(pattern.substr(at, end + 1 - at));
    at = end + 1;
  }
  return names;
}

std::string_view plain_path(std::string_view path) {
  if (path.starts_with("file://")) path.remove_prefix(7);
  while (path.starts_with("./") || path.starts_with("../")) path.remove_prefix(path.find('/') + 1);
  while (path.size() > 1 && path.ends_with('/')) path.remove_suffix(1);
  return path;
}

}  // namespace

std::string telling_part(std::string_view name) {
  const Tokens tokens = tokens_of(name);
  if (std::ranges::all_of(tokens, is_common_or_split)) return "";
  // A short number alone does not make `run_1` the same as `version_1`.
  const std::string part = without_ends(tokens, is_common_word);
  return all_digits(part) && part.size() < 6 ? joined(tokens, "_") : part;
}

std::string telling_stem(std::string_view file_name) {
  return without_ends(tokens_of(file_name.substr(0, file_name.rfind('.'))), is_common_or_split);
}

std::string telling_series(std::string_view series) {
  return telling_part(without_ends(tokens_of(series.substr(0, series.find('.'))), [](std::string_view word) {
    return words::kChosenStep.has(word) || words::what_it_counts(word) != words::Counts::nothing;
  }));
}

bool names_parts_of_one_job(std::string_view one, std::string_view other) {
  const Tokens a = tokens_of(one);
  const Tokens b = tokens_of(other);
  const auto is_shared_or_part = [&](const std::string& token) {
    const bool is_shared = std::ranges::count(a, token) > 0 && std::ranges::count(b, token) > 0;
    return is_shared || is_common_word(token) || words::kPartOfJob.has(token);
  };
  return std::ranges::all_of(a, is_shared_or_part) && std::ranges::all_of(b, is_shared_or_part);
}

std::string_view common_ancestor(std::string_view one, std::string_view other) {
  for (; !is_within(other, one); one = parent_of(one)) {
    if (is_top(one)) return {};
  }
  return one;
}

std::size_t levels_below(std::string_view location, std::string_view ancestor) {
  return components_below(location, ancestor).size();
}

std::vector<std::string> names_of_log(const LogFacts& log, std::string_view ancestor) {
  Tokens names;
  for (Level& level : levels_of(log, ancestor)) {
    if (!level.bare.empty()) names.push_back(std::move(level.bare));
  }
  return names;
}

NameFit fit_by_name(const LogFacts& log, std::string_view experiment) {
  const std::string_view base = common_ancestor(experiment, log.folder);
  Tokens names;
  for (const std::string_view part : components_below(experiment, base)) {
    if (std::string name = telling_part(part); !name.empty()) names.push_back(std::move(name));
  }
  if (names.empty()) return NameFit::none;
  std::vector<Level> levels = levels_of(log, base);
  const bool may_skip_a_name = log.is_tracker() || !telling_part(components_below(experiment, base).front()).empty();
  NameFit fit = fit_of_levels(levels, names, may_skip_a_name);
  // A job may also be named by its tracker, or by a setting.
  for (const std::string_view clue : split(log.clues, '\n')) {
    if (clue.empty() || clue.starts_with('/')) continue;
    levels.push_back({std::string(clue), without_date(std::string(clue))});
    if (levels.back().name == names.back()) fit = std::max(fit, fit_of_levels(levels, names, may_skip_a_name));
    if (has_within(levels.back().name, names.back())) fit = std::max(fit, NameFit::partial);
    levels.pop_back();
  }
  const auto overlaps = [&](const Level& level) { return has_within(level.name, names.back()); };
  const bool has_id = log.head.run_id.size() >= 8 && has_within(names.back(), log.head.run_id);
  return std::max(fit, has_id || std::ranges::any_of(levels, overlaps) ? NameFit::partial : NameFit::none);
}

bool may_name_its_run(std::string_view setting) {
  const Tokens all = words_of(setting);
  const Tokens last = words_of(setting.substr(setting.rfind('/') + 1));
  // `optimizer/name` and `model_name` name a kind of thing.
  const bool is_name = !last.empty() && (last.back() == "name" || last.back() == "id");
  if (words::kNamesAnInput.has_any(all)) return false;
  if (is_name) return all.size() == 1 || words::kOfRun.has_any(all);
  return words::kWhereRunLies.has_any(last) ||
         (words::kPlace.has_any(last) &&
          (words::kWhereRunLies.has_any(all) || words::kOfRun.has_any(all) || last.front() == "model"));
}

bool names_the_place(std::string_view path, std::string_view target, std::string_view base) {
  path = plain_path(path);
  if (words::kWeightsFile.has(name_of(path)) && contains(path, "/")) path = path.substr(0, path.rfind('/'));
  if (path == target) return true;
  if (base.empty() || target.size() <= base.size()) return false;
  const std::string tail = '/' + std::string(relative_to(target, base));
  return !key_of_path(tail).empty() && ('/' + std::string(path)).ends_with(tail);
}

std::string key_of_path(std::string_view path) {
  const std::vector<std::string_view> parts = split(path, '/');
  for (auto part = parts.rbegin(); part != parts.rend(); ++part) {
    std::string key = words::kWeightsFile.has(*part) || *part == "." ? "" : telling_part(*part);
    if (!key.empty()) return key;
  }
  return {};
}

LinkRule LinkRule::parse(const std::string& text) {
  // A directory's name may have `=` too, as in `lr={lr}`, so the sides are split where their names agree.
  std::vector<LinkRule> readings;
  for (std::size_t at = 0; (at = text.find('=', at + 1)) != std::string::npos;) {
    LinkRule rule{std::string(plain_path(std::string_view(text).substr(0, at))),
                  std::string(plain_path(std::string_view(text).substr(at + 1)))};
    std::optional<Tokens> saves = braces_in(rule.saves);
    std::optional<Tokens> logs = braces_in(rule.logs);
    if (!saves || !logs || rule.logs.empty()) continue;
    std::ranges::sort(*saves);
    std::ranges::sort(*logs);
    if (*saves == *logs) readings.push_back(std::move(rule));
  }
  const auto is_uneven = [](const LinkRule& rule) {
    return std::ranges::count(rule.saves, '=') != std::ranges::count(rule.logs, '=');
  };
  if (readings.size() > 1) std::erase_if(readings, is_uneven);
  if (readings.size() != 1) {
    throw Fatal(
        fmt::format("--link '{}': expected SAVES=LOGS with the same names in braces on both sides, like "
                    "'checkpoints/{{name}}=tb_logs/{{name}}'",
                    text));
  }
  return readings.front();
}

std::optional<std::string> LinkRule::saves_for(std::string_view location, std::string_view root) const {
  const auto is_absolute = [](std::string_view path) { return path.starts_with('/') || is_url(path); };
  if (!is_absolute(logs) && !is_within(location, root)) return std::nullopt;
  std::map<std::string, std::string> found;
  if (!match_rule(logs, is_absolute(logs) ? location : relative_to(location, root), found)) return std::nullopt;
  std::string place;
  for (std::string_view rest = saves; !rest.empty();) {
    const std::size_t length = rest[0] == '{' ? rest.find('}') + 1 : 1;
    place += rest[0] == '{' ? found[std::string(rest.substr(0, length))] : std::string(1, rest[0]);
    rest.remove_prefix(length);
  }
  return is_absolute(place) ? place : place == "." ? std::string(root) : child_of(root, place);
}

}  // namespace ckptdb::model
