#pragma once

#include <vector>

#include "analysis/diff/diff.h"

namespace ckptdb::analysis {

// Finds the tensors of `stacked` that hold, on one more axis, what numbered tensors of `separate` hold one by one. This
// is how a model with scanned layers differs from the same model unrolled. It takes what it finds out of both lists.
std::vector<Stack> take_stacks(std::vector<const LeafRow*>& stacked, std::vector<const LeafRow*>& separate);

}  // namespace ckptdb::analysis
