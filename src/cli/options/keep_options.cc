#include "cli/options/keep_options.h"

#include <fmt/core.h>

#include <algorithm>

#include "util/clock.h"
#include "util/text.h"

namespace ckptdb::cli {
namespace {

analysis::KeepRules given_keep_rules(const Arguments& arguments) {
  analysis::KeepRules rules{arguments.get(kKeepLastOption), arguments.get(kKeepEveryOption)};
  for (const std::string& text : arguments.get(kKeepBestOption)) {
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
  return {given_keep_rules(arguments), arguments.get(kOlderThanOption), unix_seconds(), arguments.index_file()};
}

std::string keep_options_as_typed(const Arguments& arguments) {
  std::vector<std::string> words;
  for (const Option& option :
       std::initializer_list<Option>{kKeepLastOption, kKeepEveryOption, kKeepBestOption, kOlderThanOption}) {
    for (const std::string& value : arguments.values(option)) {
      words.push_back(fmt::format("--{} {}", option.name, as_shell_word(value)));
    }
  }
  return joined(words, " ");
}

}  // namespace ckptdb::cli
