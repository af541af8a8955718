#pragma once

#include <string>
#include <string_view>

#include "analysis/common/scope.h"

namespace ckptdb::cli {

// Shortens the locations in a scope by leaving out the directory that holds them all.
class ShortPaths {
 public:
  explicit ShortPaths(const analysis::Scope& scope);

  [[nodiscard]] std::string operator()(std::string_view location) const;

  // Returns ` in /that/directory`, or an empty string if no one directory holds them all.
  [[nodiscard]] std::string where() const { return base_.empty() ? "" : " in " + base_; }

 private:
  std::string base_;
};

// Makes a location relative to the current directory if it lies below it, so that it can be pasted into a command.
std::string short_location(std::string_view location);

// Like short_location, but falls back on a path relative to the scope's only root. Commands accept such paths too.
std::string pasteable_name(std::string_view location, const analysis::Scope& scope);

// Returns the scope's path, or a count such as `3 roots`.
std::string scope_text(const analysis::Scope& scope);

}  // namespace ckptdb::cli
