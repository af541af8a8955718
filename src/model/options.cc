#include "model/options.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <utility>

#include "util/location.h"
#include "util/result.h"
#include "util/text.h"

namespace ckptdb::model {
namespace {

constexpr std::array<std::pair<std::string_view, std::vector<std::string> RootOptions::*>, 3> kLists = {
    {{"exclude", &RootOptions::excludes}, {"label", &RootOptions::labels}, {"role", &RootOptions::roles}}};

constexpr std::array<std::pair<std::string_view, bool RootOptions::*>, 4> kFlags = {
    {{"one-file-system", &RootOptions::one_file_system},
     {"follow-symlinks", &RootOptions::follow_symlinks},
     {"no-documents", &RootOptions::no_documents},
     {"anonymous", &RootOptions::anonymous}}};

}  // namespace

RoleRule parse_role_rule(const std::string& text) {
  const std::size_t equals = text.rfind('=');
  const auto role = equals == std::string::npos ? std::nullopt : parse_role(std::string_view(text).substr(equals + 1));
  if (!role)
    throw Fatal(fmt::format("--role '{}': expected GLOB=ROLE, with one of {}", text, joined(kRoleNames, ", ")));
  return {text.substr(0, equals), *role};
}

std::string RootOptions::encode() const {
  std::string text;
  for (const auto& [name, list] : kLists) {
    for (const std::string& value : this->*list) {
      if (contains(value, "\n")) throw Fatal(fmt::format("--{} cannot hold a newline; match one with ?", name));
      text += fmt::format("{}={}\n", name, value);
    }
  }
  for (const auto& [name, flag] : kFlags) {
    if (this->*flag) text += fmt::format("{}=true\n", name);
  }
  return text;
}

RootOptions RootOptions::decode(std::string_view text) {
  RootOptions options;
  for (const std::string_view line : split(text, '\n')) {
    const std::string_view key = line.substr(0, line.find('='));
    for (const auto& [name, list] : kLists) {
      if (key == name) (options.*list).emplace_back(line.substr(std::min(key.size() + 1, line.size())));
    }
    for (const auto& [name, flag] : kFlags) options.*flag |= key == name;
  }
  return options;
}

bool is_excluded(const std::vector<std::string>& globs, std::string_view root, const std::string& location) {
  return std::any_of(globs.begin(), globs.end(), [&](std::string glob) {
    while (glob.size() > 1 && glob.ends_with('/')) glob.pop_back();
    if (!contains(glob, "/")) return glob_matches(glob, std::string(name_of(location)));
    if (glob.starts_with('/') || is_url(glob)) return glob_matches(glob, location);
    // With `./` in front, `*/tmp` also matches a `tmp` directly in the root.
    const std::string relative(relative_to(location, root));
    return glob_matches(glob, relative) || glob_matches(glob, "./" + relative);
  });
}

}  // namespace ckptdb::model
