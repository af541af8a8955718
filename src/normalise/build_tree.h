#pragma once

#include <span>

#include "model/item_hints.h"
#include "model/raw_tree.h"
#include "model/tree.h"

namespace ckptdb::normalise {

enum class KeyStyle : std::uint8_t {
  nested,  // Each key is one level, as in a JAX tree.
  dotted,  // A key may hold several levels, as `layers.3.mlp.weight` does in a PyTorch state dict.
};

// Gives each of the sorted `leaves` its path, role and name, and the whole its totals and hashes. The tree copies all
// that it needs.
model::Tree build_tree(std::span<const model::RawLeaf> leaves, const model::ItemHints& hints,
                       KeyStyle style = KeyStyle::nested);

}  // namespace ckptdb::normalise
