#pragma once

#include <cstdint>
#include <set>
#include <string_view>

#include "frameworks/save.h"

// For frameworks in which each process saves files of its own.
namespace ckptdb::frameworks {

// The number that follows the first `word` in `name`, as 3 follows `rank_` in `mp_rank_03_model_states.pt`.
Amount rank_after(std::string_view name, std::string_view word);

// Ranks count from 0, so each number below `count` that is not in `found` is a lost file. `what` names such a file.
void require_ranks(const std::set<std::int64_t>& found, std::int64_t count, std::string_view what,
                   const storage::Directory& directory, Save& save);

// Whether a Trainer also saved the whole model here, under a standard name.
bool has_exported_model(const storage::Directory& directory);

// Whether a directory has subdirectories that are named like steps. It is then a run, whatever else lies in it.
bool holds_steps(const storage::Directory& directory);

}  // namespace ckptdb::frameworks
