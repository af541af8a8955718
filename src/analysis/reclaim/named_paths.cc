#include "analysis/reclaim/named_paths.h"

#include <algorithm>

#include "util/location.h"
#include "util/text.h"

namespace ckptdb::analysis {
namespace {

void add_words(std::string_view text, std::string_view separators, std::vector<std::string_view>& words) {
  while (!text.empty()) {
    const std::size_t end = std::min(text.find_first_of(separators), text.size());
    if (end > 0) words.push_back(text.substr(0, end));
    text.remove_prefix(std::min(end + 1, text.size()));
  }
}

}  // namespace

std::vector<std::string_view> possible_paths_in(std::string_view text) {
  std::vector<std::string_view> paths = {text};
  add_words(text, "\"'\n", paths);
  add_words(text, "\"'\n\r\t ,;()[]", paths);
  for (std::size_t i = 0, count = paths.size(); i < count; ++i) {
    const std::size_t equals = paths[i].find('=');
    if (equals != std::string_view::npos) paths.push_back(paths[i].substr(equals + 1));
  }
  for (std::size_t i = 0, count = paths.size(); i < count; ++i) {
    const std::size_t colon = paths[i].rfind(':');
    if (colon != std::string_view::npos) paths.push_back(paths[i].substr(0, colon));
  }
  std::ranges::sort(paths);
  paths.erase(std::unique(paths.begin(), paths.end()), paths.end());
  return paths;
}

NamedPath::NamedPath(std::string_view text) {
  const std::size_t scheme = text.find("://");
  is_relative = scheme == std::string_view::npos && !text.starts_with('/');
  if (scheme != std::string_view::npos) text.remove_prefix(scheme + 3);
  for (const std::string_view part : split(text, '/')) {
    if (part.starts_with('~') || part.starts_with('$') || part.starts_with('%') || part.ends_with('}')) {
      parts.clear();
      is_relative = true;
    } else if (part == ".." && !parts.empty() && parts.back() != "..") {
      parts.pop_back();
    } else if (!part.empty() && part != ".") {
      parts.push_back(part);
    }
  }
}

std::string NamedPath::from(std::string_view base) const {
  std::string location(is_relative ? base : "/");
  for (const std::string_view part : parts) {
    location = part == ".." ? std::string(parent_of(location)) : child_of(location, part);
  }
  return location;
}

}  // namespace ckptdb::analysis
