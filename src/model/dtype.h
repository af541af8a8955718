#pragma once

#include <string_view>

#include "util/checked.h"

namespace ckptdb::model {

// Bytes per element of a dtype with NumPy's name. Types narrower than a byte are not packed.
Amount dtype_bytes(std::string_view dtype);

}  // namespace ckptdb::model
