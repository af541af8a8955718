#include "normalise/labels.h"

#include <fmt/format.h>

#include "util/result.h"
#include "util/text.h"

namespace ckptdb::normalise {
namespace {

using Labels = std::map<std::string, std::string>;

// A `{name}` or `*` takes the least text that lets the rest match.
bool match_component(std::string_view pattern, std::string_view text, Labels& labels) {
  if (pattern.empty()) return text.empty();
  if (pattern[0] != '{' && pattern[0] != '*') {
    return text.starts_with(pattern[0]) && match_component(pattern.substr(1), text.substr(1), labels);
  }
  const bool is_label = pattern[0] == '{';
  const std::size_t end = is_label ? pattern.find('}') : 0;
  for (std::size_t length = is_label ? 1 : 0; length <= text.size(); ++length) {
    if (!match_component(pattern.substr(end + 1), text.substr(length), labels)) continue;
    if (is_label) labels.emplace(pattern.substr(1, end - 1), text.substr(0, length));
    return true;
  }
  return false;
}

}  // namespace

void check_label_pattern(const std::string& pattern) {
  bool valid = contains(pattern, "{") && !pattern.starts_with('/');
  for (std::size_t at = pattern.find_first_of("{}"); valid && at != std::string::npos;) {
    const std::size_t end = pattern.find_first_of("{}/", at + 1);
    valid = pattern[at] == '{' && end != std::string::npos && pattern[end] == '}' && end > at + 1;
    if (valid) at = pattern.find_first_of("{}", end + 1);
  }
  if (!valid) {
    throw Fatal(
        fmt::format("--label '{}': expected a pattern for paths under the root, like '{{team}}/{{project}}'", pattern));
  }
}

Labels labels_of(std::string_view run_name, const std::vector<std::string>& patterns) {
  Labels labels;
  if (is_one_of(run_name, {".", ".."})) return labels;
  const std::vector<std::string_view> components = split(run_name, '/');
  for (const std::string& pattern : patterns) {
    const std::vector<std::string_view> parts = split(pattern, '/');
    Labels found;
    bool matches = true;
    for (std::size_t i = 0; matches && i < parts.size() && i < components.size(); ++i) {
      matches = parts[i].empty() || match_component(parts[i], components[i], found);
    }
    if (matches) labels.merge(found);
  }
  return labels;
}

}  // namespace ckptdb::normalise
