#include "cli/options/keep_options.h"

#include <fmt/core.h>

#include <algorithm>

#include "util/clock.h"
#include "util/text.h"

namespace ckptdb::cli {
namespace {

analysis::KeepRules given_keep_rules(const Arguments& arguments) {
  analysis::KeepRules rules{arguments.integer("keep-last", 0), arguments.integer("keep-every", 1)};
  for (const std::string& text : arguments.list("keep-best").value_or(std::vector<std::string>())) {
    const std::size_t colon = text.rfind(':');
    if (colon == 0 || colon == std::string::npos || !is_one_of(text.substr(colon + 1), {"min", "max"})) {
      throw Fatal(fmt::format("--keep-best '{}': expected METRIC:min or METRIC:max, like loss:min", text));
    }
    rules.best.push_back({text.substr(0, colon), text.ends_with(":max")});
  }
  return rules;
}

std::string as_shell_word(const std::string& text) {
  const auto is_plain = [](char c) {
    return std::isalnum(static_cast<unsigned char>(c)) != 0 || contains("_-./:", {&c, 1});
  };
  return std::all_of(text.begin(), text.end(), is_plain) ? text : "'" + joined(split(text, '\''), R"('\'')") + "'";
}

}  // namespace

analysis::ReclaimRequest reclaim_request_from(const Arguments& arguments) {
  return {given_keep_rules(arguments), arguments.duration("older-than"), unix_seconds(), arguments.index_file()};
}

std::string keep_options_as_typed(const Arguments& arguments) {
  std::vector<std::string> words;
  for (const Option& option : {kKeepLastOption, kKeepEveryOption, kKeepBestOption, kOlderThanOption}) {
    for (const std::string& value : arguments.list(option.name).value_or(std::vector<std::string>())) {
      words.push_back(fmt::format("--{} {}", option.name, as_shell_word(value)));
    }
  }
  return joined(words, " ");
}

}  // namespace ckptdb::cli
