#pragma once

#include <memory>

#include "formats/format.h"

namespace ckptdb::npz {

// An `.npz` file of weights: a zip with a .npy record for each key.
std::unique_ptr<formats::Format> make_format();

}  // namespace ckptdb::npz
