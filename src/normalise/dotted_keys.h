#pragma once

#include <span>
#include <string_view>

#include "normalise/roles.h"

namespace ckptdb::normalise {

// As guess_roles(), for keys that may hold several levels, such as `layers.3.mlp.weight` or `Dense_0/bias`.
Guesses guess_dotted_roles(std::span<const model::RawLeaf> leaves, std::optional<model::Role> item_role, Arena& text);

// `module.layers.3.weight` gives `layers_3/weight`.
std::string_view name_from_dotted(std::string_view key, Arena& text);

}  // namespace ckptdb::normalise
