#pragma once

#include <string_view>

#include "frameworks/framework.h"

// What the name of a checkpoint or item says, by the common rules and those of every framework.
namespace ckptdb::checkpoint {

using frameworks::StepName;

// The name that an unfinished save will have when it is done.
std::string_view without_temporary_suffix(std::string_view name);

inline bool is_temporary(std::string_view name) { return without_temporary_suffix(name).size() < name.size(); }

StepName parse_step(std::string_view name);

// Whether one of the user's `--steps` globs matches the end of `location`.
bool is_vouched_for(std::string_view location, const model::RootOptions& options);

// As parse_step(), but any number is a certain step where the user vouches for it.
StepName step_at(std::string_view location, const model::RootOptions& options);

inline bool has_step(const storage::Directory& directory) {
  return step_at(directory.location(), directory.context().options).step.has_value();
}

// For a file in `directory`.
bool has_step(const storage::Directory& directory, std::string_view name);

// `model`, `params`, `opt_state` and the like, which no data set has.
bool names_weights_or_their_state(std::string_view name);

// Whether people or frameworks give this name to the parts of one checkpoint, as with `params`, `state` and `ema`.
bool is_usual_item_name(std::string_view name);

}  // namespace ckptdb::checkpoint
