#pragma once

#include <span>

#include "analysis/reclaim/candidates.h"

namespace ckptdb::analysis {

// Holds back the candidates that the `pointers` view names. Call it again after holding back others, since a checkpoint
// that stays keeps what it points at.
void hold_what_is_pointed_at(std::span<const db::Pointer> pointers, Selection& selection);

}  // namespace ckptdb::analysis
