#pragma once

#include <memory>

#include "formats/format.h"

namespace ckptdb::equinox {

// An `.eqx` file from `equinox.tree_serialise_leaves`. Its leaves have no names, so their keys are their positions.
std::unique_ptr<formats::Format> make_format();

}  // namespace ckptdb::equinox
