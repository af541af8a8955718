#include "cli/output/short_paths.h"

#include <filesystem>

#include "util/human.h"
#include "util/location.h"

namespace ckptdb::cli {

ShortPaths::ShortPaths(const analysis::Scope& scope) {
  if (scope.roots.size() == 1) base_ = scope.roots.front().location;
  if (scope.location && !is_within(base_, *scope.location)) base_ = *scope.location;
  if (scope.is_checkpoint) base_ = parent_of(base_);
}

std::string ShortPaths::operator()(std::string_view location) const {
  const bool is_below = !base_.empty() && location != base_ && is_within(location, base_);
  return std::string(is_below ? relative_to(location, base_) : location);
}

std::string short_location(std::string_view location) {
  std::error_code ignored;
  static const std::string here = std::filesystem::current_path(ignored).string();
  if (here.size() <= 1 || location == here || !is_within(location, here)) return std::string(location);
  const std::string_view relative = relative_to(location, here);
  return (relative.starts_with('-') ? "./" : "") + std::string(relative);
}

std::string pasteable_name(std::string_view location, const analysis::Scope& scope) {
  std::string nearby = short_location(location);
  if (nearby != location || scope.roots.size() != 1) return nearby;
  const std::string& root = scope.roots[0].location;
  return location.size() > root.size() ? std::string(relative_to(location, root)) : nearby;
}

std::string scope_text(const analysis::Scope& scope) {
  return scope.location.value_or(scope.roots.size() == 1 ? scope.roots[0].location
                                                         : counted(std::ssize(scope.roots), "root"));
}

}  // namespace ckptdb::cli
