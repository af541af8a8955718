#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "model/options.h"

namespace ckptdb::model {

// What is known about an item's leaves before it is read.
struct ItemHints {
  // How much of each tensor the item holds. Where several ranks each saved a slice, the true shapes are unknown.
  enum class Share : std::uint8_t { whole, first_slice, slice };

  std::optional<Role> role{};     // The role that the item's name suggests.
  std::vector<RoleRule> rules{};  // The user's rules that apply to this item.
  Share share = Share::whole;
};

}  // namespace ckptdb::model
