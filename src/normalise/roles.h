#pragma once

#include <span>
#include <vector>

#include "model/raw_tree.h"

namespace ckptdb::normalise {

enum class KeyStyle : std::uint8_t {
  nested,  // Each key is one level, as in a JAX tree.
  dotted,  // A key may hold several levels, as `layers.3.mlp.weight` does in a PyTorch state dict.
  stated,  // The keys say nothing, and the format states every role that it knows.
};

// What a leaf's place in its tree suggests.
struct Guess {
  model::Role role = model::Role::other;
  std::size_t path_length = 0;  // How many of the leaf's keys make its path.
  model::Text name;             // The leaf's name as a weight, or as a weight's slot. It is set whatever `role` is.
  model::Text slot;
};

struct Guesses {
  std::vector<Guess> leaves;
  bool declares_params = false;  // A key such as `params` shows which leaves are weights.
  bool params_are_ema = false;   // As in a Tree.
};

// The role that an item's name gives to what is in it, as `opt_state` and `ema` do. A checkpoint may be named anything,
// so the name of an item that stands alone must be a plain role: `ema`, but not `resnet_ema`.
std::optional<model::Role> role_of_item(std::string_view name, bool stands_alone);

// One guess for each of the sorted `leaves`. Names are kept in `text`.
Guesses guess_roles(std::span<const model::RawLeaf> leaves, std::optional<model::Role> item_role, Arena& text,
                    KeyStyle style = KeyStyle::nested);

}  // namespace ckptdb::normalise
