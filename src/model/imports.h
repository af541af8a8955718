#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <map>
#include <string>
#include <string_view>

namespace ckptdb::model {

// Why `torch.load(weights_only=True)` refuses an item, whatever names the user allows. Of several, the last one counts.
enum class Obstacle : std::uint8_t { none, container, opcode, blocked_module, unread, format };

constexpr std::string_view to_string(Obstacle obstacle) {
  constexpr std::array kNames = {"", "container", "opcode", "blocked_module", "unread", "format"};
  return kNames[static_cast<std::size_t>(obstacle)];
}

// The classes and functions that an item's pickles name.
struct Imports {
  std::map<std::string, bool> is_allowed;  // By name, such as `argparse.Namespace`.
  Obstacle obstacle = Obstacle::none;

  void add(Obstacle another) { obstacle = std::max(obstacle, another); }

  void add(Imports other) {
    is_allowed.merge(other.is_allowed);
    add(other.obstacle);
  }
};

}  // namespace ckptdb::model
