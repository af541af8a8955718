#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "formats/orbax/leaf_list.h"

namespace ckptdb::orbax {

// Reads the leaves of a `_METADATA` that is spelled exactly as Orbax spells it, with no escapes in them. Neighbouring
// leaves share most of their text, so this takes a third of the time of a JSON parser.
//
// Returns the same document with no leaves in it. For any other text it returns nothing, and `leaves` is of no use.
std::optional<std::string> read_plain_leaves(std::string_view text, LeafList& leaves);

}  // namespace ckptdb::orbax
