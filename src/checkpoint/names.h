#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "model/options.h"
#include "model/recorded.h"
#include "util/checked.h"

// What the name of a checkpoint or an item says.
namespace ckptdb::checkpoint {

struct StepName {
  Amount step;
  std::string series;       // The name without its step.
  bool is_certain = false;  // The name shows that the number is a training step, or the user vouches for it.
  std::optional<model::StepUnit> unit{};  // What the word before the number says that it counts.
  Amount epoch{};                         // Set where the name has an epoch beside its step.
};

// The name that an unfinished save will have when it is done. Any other name stays as it is.
std::string_view final_name(std::string_view name);

inline bool is_temporary(std::string_view name) { return final_name(name).size() < name.size(); }

StepName parse_step(std::string_view name);

// Takes the last whole number of a name for its step, whatever word comes before it.
StepName last_number_as_step(std::string_view name);

// Whether one of the user's `--steps` globs matches the end of `location`.
bool is_vouched_for(std::string_view location, const model::RootOptions& options);

// As parse_step(), but any number is a certain step where the user vouches for it.
StepName step_at(std::string_view location, const model::RootOptions& options);

// Whether a name is only digits, with or without an extension.
bool is_bare_number(std::string_view name);

// True for `checkpoints`, `actor_ckpts` and `ckpt_dir`.
bool is_name_for_checkpoints(std::string_view name);

// True for `model`, `params`, `opt_state` and the like, which no data set has.
bool names_weights_or_their_state(std::string_view name);

// Whether people or frameworks give this name to the parts of one checkpoint, as with `params`, `state` and `ema`.
bool is_usual_item_name(std::string_view name);

}  // namespace ckptdb::checkpoint
