#pragma once

#include "normalise/node.h"

// These tell what a node is from which keys lie side by side in it.
namespace ckptdb::normalise {

// Whether a slot such as `mu` comes first below `child`, once an optimizer's plumbing is passed over.
bool has_slot_below(const Child& child, std::size_t depth);

// Whether any leaf under `child` is named as weights usually are.
bool holds_weight(const Child& child);

// Whether it is Optax state that was saved with no `opt_state` above it.
bool is_bare_optimizer(const Node& node);

// Whether `model` here stands beside training state, and not beside other modules such as `lm_head`.
bool is_training_state(const Node& node);

}  // namespace ckptdb::normalise
