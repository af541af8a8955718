#pragma once

#include <string_view>

#include "frameworks/framework.h"

// The rules for steps in names that hold for every framework. docs/formats.md lists them.
namespace ckptdb::checkpoint {

// `name` has no temporary suffix.
frameworks::StepName common_step(std::string_view name);

// For a name that the user vouches for: its last whole number is the step, whatever word comes before it.
frameworks::StepName last_number_as_step(std::string_view name);

// Whether it is only digits, with or without an extension.
bool is_bare_number(std::string_view name);

// `checkpoints`, `actor_ckpts` or `ckpt_dir`.
bool is_name_for_checkpoints(std::string_view name);

}  // namespace ckptdb::checkpoint
