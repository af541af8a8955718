#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "analysis/common/checkpoint_row.h"
#include "analysis/reclaim/supersession.h"

// The holds that can be found from the index alone.
namespace ckptdb::analysis {

struct HoldContext {
  db::Connection& index;
  std::int64_t now;
  std::string index_location;  // The index file, with symlinks resolved.
};

std::optional<Hold> first_hold_in_index(const Step& step, const HoldContext& context);

// `written_at` comes from the index at first, and later from storage.
bool is_too_recent(const Step& step, std::int64_t written_at, std::int64_t now);

}  // namespace ckptdb::analysis
