#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string_view>

namespace ckptdb::model {

// A `copy` holds weights that are already counted, such as a tied alias or a target network.
enum class Role : std::uint8_t { param, optimizer, ema, batch_stats, rng, counter, copy, other };

constexpr std::array<std::string_view, 8> kRoleNames = {"param", "optimizer", "ema",  "batch_stats",
                                                        "rng",   "counter",   "copy", "other"};

template <typename T>
using PerRole = std::array<T, kRoleNames.size()>;

constexpr std::size_t index_of(Role role) { return static_cast<std::size_t>(role); }
constexpr std::string_view to_string(Role role) { return kRoleNames[index_of(role)]; }

constexpr std::optional<Role> parse_role(std::string_view name) {
  for (std::size_t i = 0; i < kRoleNames.size(); ++i) {
    if (kRoleNames[i] == name) return static_cast<Role>(i);
  }
  return std::nullopt;
}

}  // namespace ckptdb::model
