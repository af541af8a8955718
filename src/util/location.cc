#include "util/location.h"

#include <algorithm>
#include <filesystem>

#include "util/result.h"
#include "util/text.h"

namespace ckptdb {
namespace {

namespace fs = std::filesystem;

// Also follows a link whose target is gone, so that a root on an unmounted disk keeps its name.
fs::path follow_links(const fs::path& absolute, int& hops_left) {
  fs::path resolved;
  for (const fs::path& part : absolute) {
    if (part.empty() || part == ".") continue;
    resolved = part == ".." ? resolved.parent_path() : resolved / part;
    std::error_code not_a_link;
    const fs::path target = fs::read_symlink(resolved, not_a_link);
    if (!not_a_link && hops_left-- > 0) resolved = follow_links(resolved.parent_path() / target, hops_left);
  }
  return resolved;
}

}  // namespace

bool is_url(std::string_view location) {
  const std::size_t end = location.find_first_of(":/");
  return end != std::string_view::npos && end > 0 && location.substr(end).starts_with("://");
}

bool is_top(std::string_view location) {
  return location == "/" || (is_url(location) && std::count(location.begin(), location.end(), '/') == 2);
}

std::string child_of(std::string_view location, std::string_view name) {
  std::string child;
  child.reserve(location.size() + 1 + name.size());
  child += location;
  if (location != "/") child += '/';
  return child += name;
}

std::string_view parent_of(std::string_view location) {
  if (is_top(location)) return location;
  return location.substr(0, std::max<std::size_t>(location.rfind('/'), 1));
}

std::string_view name_of(std::string_view location) { return location.substr(location.rfind('/') + 1); }

bool is_within(std::string_view location, std::string_view ancestor) {
  return location.starts_with(ancestor) &&
         (location.size() == ancestor.size() || ancestor == "/" || location[ancestor.size()] == '/');
}

std::string_view relative_to(std::string_view location, std::string_view ancestor) {
  if (location.size() < ancestor.size()) return "..";
  if (location.size() == ancestor.size()) return ".";
  return location.substr(ancestor == "/" ? 1 : ancestor.size() + 1);
}

std::string resolve_location(const std::string& typed) {
  if (typed.empty()) throw Fatal("an empty path names nothing; use . for the current directory");
  if (is_url(typed)) {
    std::string url = typed;
    while (url.ends_with('/') && !url.ends_with("://")) url.pop_back();
    return url;
  }
  int hops_left = 40;
  return follow_links(fs::absolute(typed), hops_left).string();
}

}  // namespace ckptdb
