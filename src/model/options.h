#pragma once

#include <string>
#include <vector>

#include "model/role.h"

namespace ckptdb::model {

struct RoleRule {
  std::string glob;
  Role role;
};

// Throws Fatal unless `text` is `GLOB=ROLE`.
RoleRule parse_role_rule(const std::string& text);

// What a root remembers from one scan to the next.
struct RootOptions {
  std::vector<std::string> excludes;
  std::vector<std::string> labels;
  std::vector<std::string> roles;
  bool one_file_system = false;
  bool follow_symlinks = false;
  bool no_documents = false;
  bool anonymous = false;

  // One `name=value` per line, as the index stores them.
  [[nodiscard]] std::string encode() const;
  static RootOptions decode(std::string_view text);

  bool operator==(const RootOptions&) const = default;
};

// Whether `--exclude` drops a file or directory under `root`, by its own name or path: its ancestors are not tested.
bool is_excluded(const std::vector<std::string>& globs, std::string_view root, const std::string& location);

}  // namespace ckptdb::model
