#pragma once

#include <span>

#include "frameworks/framework.h"

namespace ckptdb::frameworks {

// Every framework whose layout ckptdb knows. Where two would answer, the earlier one does.
std::span<const Framework* const> all();

}  // namespace ckptdb::frameworks
