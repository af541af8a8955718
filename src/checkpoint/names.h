#pragma once

#include <string_view>

#include "util/checked.h"

// What the name of a checkpoint or item says.
namespace ckptdb::checkpoint {

constexpr std::string_view kMarkerName = "_CHECKPOINT_METADATA";
constexpr std::string_view kV1MarkerName = "orbax.checkpoint";

// `100.orbax-checkpoint-tmp-7` and `100.partial_save` give `100`.
std::string_view without_temporary_suffix(std::string_view name);

inline bool is_temporary(std::string_view name) { return without_temporary_suffix(name).size() < name.size(); }

struct StepName {
  Amount step;
  std::string_view series;
};

StepName parse_step(std::string_view name);

// `params`, `state`, `ema`: names that people give to the parts of one checkpoint.
bool is_usual_item_name(std::string_view name);

}  // namespace ckptdb::checkpoint
