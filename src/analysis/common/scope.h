#pragma once

#include <optional>
#include <string>
#include <vector>

#include "db/roots.h"
#include "db/sqlite.h"

namespace ckptdb::analysis {

// The part of the index that a command's optional PATH stands for.
struct Scope {
  std::optional<std::string> location;  // As the index spells it. None for the whole index.
  bool is_checkpoint = false;           // PATH was an indexed checkpoint, or inside the one that `location` names.
  bool is_run = false;
  std::vector<db::Root> roots;  // Those that it overlaps, sorted.

  // An SQL condition: the location in `column` is in the scope. Bind parameter() to ?1, and number any others from ?2.
  [[nodiscard]] std::string condition(std::string_view column) const;
  [[nodiscard]] db::Path parameter() const { return {location ? std::string_view(*location) : std::string_view("/")}; }

  [[nodiscard]] bool holds(std::string_view other) const;

  // The root that a location in the scope is in, if any.
  [[nodiscard]] const db::Root* root_of(std::string_view other) const;
};

// `typed` may be relative, a symlink or a URL, and above a root, inside one or inside a checkpoint. Throws Fatal, with
// advice, if the index knows nothing there.
Scope resolve_scope(db::Connection& index, const std::optional<std::string>& typed);

}  // namespace ckptdb::analysis
