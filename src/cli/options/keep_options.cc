#include "cli/options/keep_options.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "cli/options/config.h"
#include "cli/output/terminal.h"
#include "util/clock.h"
#include "util/human.h"
#include "util/location.h"
#include "util/text.h"
#include "util/utf8.h"

namespace ckptdb::cli {
namespace {

constexpr TextOption kPolicyOption{"policy", "FILE",
                                   "Take the options below from the rules of this TOML file, for all formats"};
constexpr ListOption kKeepLastOption{
    "keep-last", "N",
    "Keep the N highest good steps of each series. With no --keep rule, only abandoned saves are listed"};
constexpr ListOption kKeepEveryOption{"keep-every", "STEPS", "Also keep the steps that are multiples of this"};
constexpr ListOption kKeepBestOption{"keep-best", "METRIC:min|max",
                                     "Also keep the best checkpoint by this metric, and all that lack the metric"};
constexpr ListOption kKeepOptimizerOption{"keep-optimizer", "N",
                                          "Keep optimizer state only in the N newest resumable checkpoints that stay"};
constexpr AgeOption kOlderThanOption{"older-than",
                                     "Keep whatever was written within this time, like 30d (default: 24h)"};
constexpr ListOption kOverruleOption{"overrule", "HOLD",
                                     "Lift one kind of hold: best, config, extra-files, pointers or write-order"};
constexpr Flag kAllFormatsOption{"all-formats", "Also list checkpoints that neither Orbax nor Flax wrote"};

constexpr std::array<Option, 6> kRuleOptions = {kKeepLastOption,      kKeepEveryOption, kKeepBestOption,
                                                kKeepOptimizerOption, kOlderThanOption, kOverruleOption};

// Only a policy has these keys.
constexpr ListOption kPathKey{"path", "GLOB", ""};
constexpr ListOption kOwnerKey{"owner", "NAME", ""};
constexpr ListOption kLabelKey{"label", "NAME=VALUE", ""};
constexpr TextOption kKeepKey{"keep", "all", ""};

// Keep rules add up, so the largest of several values wins.
Amount largest_count(const Arguments& arguments, const ListOption& option) {
  Amount largest;
  for (const std::string& text : arguments.get(option))
    largest = std::max(largest, Amount(whole_number(option.name, text, 0)));
  return largest;
}

std::string as_shell_word(const std::string& text) {
  const auto is_plain = [](char c) {
    return std::isalnum(static_cast<unsigned char>(c)) != 0 || contains("_-./:", {&c, 1});
  };
  return std::all_of(text.begin(), text.end(), is_plain) ? text : "'" + joined(split(text, '\''), R"('\'')") + "'";
}

std::vector<std::string> words_of_rule(const Arguments& arguments) {
  std::vector<std::string> words;
  for (const Option& option : kRuleOptions) {
    for (const std::string& value : arguments.values(option))
      words.push_back(fmt::format("--{} {}", option.name, as_shell_word(value)));
  }
  return words;
}

analysis::PolicyRule rule_from(const Arguments& arguments, bool all_formats) {
  analysis::ReclaimRules rules{.keep = {.last = largest_count(arguments, kKeepLastOption)},
                               .keep_optimizer = largest_count(arguments, kKeepOptimizerOption),
                               .older_than_seconds = arguments.get(kOlderThanOption),
                               .all_formats = arguments.if_given(kAllFormatsOption).value_or(all_formats)};
  for (const std::string& text : arguments.get(kKeepEveryOption))
    rules.keep.every.push_back(whole_number(kKeepEveryOption.name, text, 1));
  for (const std::string& text : arguments.get(kKeepBestOption))
    rules.keep.best.push_back(parse_best_rule(kKeepBestOption.name, text));
  for (const std::string& name : arguments.get(kOverruleOption)) rules.overruled.insert(analysis::hold_named(name));
  std::vector<std::string> words = words_of_rule(arguments);
  if (rules.all_formats) words.push_back(fmt::format("--{}", kAllFormatsOption.name));
  return {rules, joined(words, " ")};
}

// An empty list would read as a key that was left out, and so match everything.
std::vector<std::string> matched_values(const Arguments& arguments, const ListOption& key) {
  const std::optional<std::vector<std::string>> values = arguments.if_given(key);
  if (values && (values->empty() || std::ranges::count(*values, "") > 0))
    throw Fatal(fmt::format("{} is empty", key.name));
  return arguments.get(key);
}

analysis::PolicyRule rule_of_policy(const Arguments& arguments) {
  analysis::PolicyRule rule = rule_from(arguments, true);
  rule.paths = matched_values(arguments, kPathKey);
  // The index has real paths.
  for (std::string& glob : rule.paths) {
    if (glob.starts_with('/')) glob = resolve_location(glob);
  }
  rule.owners = matched_values(arguments, kOwnerKey);
  for (const std::string& label : matched_values(arguments, kLabelKey)) {
    const std::size_t equals = label.find('=');
    if (equals == std::string::npos) throw Fatal(R"(label must be a table, like { team = "nlp" })");
    rule.labels.emplace(label.substr(0, equals), label.substr(equals + 1));
  }
  if (const std::optional<std::string> keep = arguments.get(kKeepKey)) {
    if (*keep != "all") throw Fatal(fmt::format(R"(keep '{}': expected "all". For a number, use keep-last)", *keep));
    if (!words_of_rule(arguments).empty()) throw Fatal(R"(a rule with keep = "all" takes no other keep option)");
    rule.rules.reset();
    rule.words.clear();
  }
  return rule;
}

// A plan carries its rules in this form, whichever way they were given.
std::string as_policy_text(const Arguments& arguments) {
  std::string text = fmt::format("[[rule]]\nall-formats = {}\n", arguments.get(kAllFormatsOption));
  for (const Option& option : kRuleOptions) {
    std::vector<std::string> values;
    for (const std::string& value : arguments.values(option)) append_json_string(values.emplace_back(), value);
    if (values.empty()) continue;
    text += fmt::format("{} = {}\n", option.name, option.repeats ? "[" + joined(values, ", ") + "]" : values.back());
  }
  return text;
}

analysis::Policy policy_from(const Arguments& arguments) {
  const std::optional<std::string> file = arguments.get(kPolicyOption);
  if (!file) {
    warn_of_minutes(arguments, kOlderThanOption, "--");
    return {{rule_from(arguments, false)}, "", as_policy_text(arguments)};
  }
  if (const std::vector<std::string> words = words_of_rule(arguments); !words.empty())
    throw Fatal(fmt::format("--policy does not go with {}. Put that into a rule of {}", words.front(), *file));
  return parse_policy(*file, read_text_file(*file));
}

}  // namespace

analysis::BestRule parse_best_rule(std::string_view option, const std::string& text) {
  const std::size_t colon = text.rfind(':');
  if (colon == 0 || colon == std::string::npos || !is_one_of(text.substr(colon + 1), {"min", "max"})) {
    throw Fatal(fmt::format("--{} '{}': expected METRIC:min or METRIC:max, like loss:min", option, text));
  }
  return {text.substr(0, colon), text.ends_with(":max")};
}

void warn_of_minutes(const Arguments& arguments, const AgeOption& option, std::string_view place) {
  const std::int64_t count = arguments.get(option).value_or(0) / 60;
  if (count == 0 || !arguments.values(option).back().ends_with('m')) return;
  note(fmt::format("warning: {}{} {}m means {}. For {}, write {}d.", printable(place), option.name, count,
                   counted(count, "minute"), counted(count, "month"), count * 30));
}

std::vector<Option> with_keep_options(std::vector<Option> others) {
  others.push_back(kPolicyOption);
  others.insert(others.end(), kRuleOptions.begin(), kRuleOptions.end());
  others.push_back(kAllFormatsOption);
  return others;
}

bool has_keep_options(const Arguments& arguments) { return !keep_options_as_typed(arguments).empty(); }

analysis::Policy parse_policy(const std::string& file, std::string text) {
  std::vector<Option> keys = {kPathKey, kOwnerKey, kLabelKey, kKeepKey, kAllFormatsOption};
  keys.insert(keys.end(), kRuleOptions.begin(), kRuleOptions.end());
  analysis::Policy policy{.file = file, .text = std::move(text)};
  for (const auto& [arguments, line] : read_option_tables(file, policy.text, "rule", keys, rule_of_policy)) {
    policy.rules.emplace_back(rule_of_policy(arguments)).line = line;
    warn_of_minutes(arguments, kOlderThanOption, policy.place_of(policy.rules.back()) + ": ");
  }
  return policy;
}

analysis::ReclaimRequest reclaim_request_from(const Arguments& arguments) {
  return {policy_from(arguments), unix_seconds(), arguments.index_file()};
}

std::string keep_options_as_typed(const Arguments& arguments) {
  const std::optional<std::string> file = arguments.get(kPolicyOption);
  return file ? fmt::format("--{} {}", kPolicyOption.name, as_shell_word(resolve_location(*file)))
              : rule_from(arguments, false).words;
}

}  // namespace ckptdb::cli
