#pragma once

#include <string>
#include <vector>

#include "analysis/diff/diff.h"

namespace ckptdb::analysis {

// Pairs tensors that are likely one under two names: they have the same shape, or its transpose, and each is the
// other's closest in spelling. Where two are equally close, neither is chosen.
std::vector<TensorPair> likely_renames(std::vector<const LeafRow*> removed, std::vector<const LeafRow*> added);

// The words that differ, `mlp → ffn`, with a number that both keep as `*`. All the layers of a renamed module share it.
std::string renaming(std::string_view before, std::string_view after);

}  // namespace ckptdb::analysis
