#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace ckptdb::analysis {

// The parts of a config's value that may be paths: all of it, the members of a list, the words of a command line, and
// what follows `=` or precedes a trailing `:selector` in those.
std::vector<std::string_view> possible_paths_in(std::string_view text);

// A path as a config spells it.
struct NamedPath {
  std::vector<std::string_view> parts;  // Without a URL's scheme, `.`, and whatever ends in a variable or `~`.
  bool is_relative = false;             // A path that starts with a variable counts as relative.

  explicit NamedPath(std::string_view text);

  // The location that it has if it is relative to `base`, or absolute. Symlinks are not resolved.
  [[nodiscard]] std::string from(std::string_view base) const;
};

}  // namespace ckptdb::analysis
