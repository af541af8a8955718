#pragma once

#include <optional>
#include <vector>

#include "model/options.h"

namespace ckptdb::model {

// What is known about an item's leaves before it is read.
struct ItemHints {
  std::optional<Role> role{};     // The role that the item's name suggests.
  std::vector<RoleRule> rules{};  // The user's rules that apply to this item.
};

}  // namespace ckptdb::model
