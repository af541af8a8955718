#pragma once

#include <cstddef>
#include <span>
#include <string>

#include "model/experiment.h"

namespace ckptdb::cli {

// Draws points, which are in order of step, in at most `width` columns. The heights span the drawn values, and `×`
// marks a column in which none is finite.
std::string sparkline(std::span<const model::Point> points, std::size_t width);

}  // namespace ckptdb::cli
