#pragma once

#include <string_view>

#include "formats/claims.h"

// Flax leaves the name of a file to the user, so a name only says whether the file is worth opening.
namespace ckptdb::flax {

// `checkpoint_100`, `checkpoint_1.5` or `checkpoint_tmp`.
bool has_default_name(std::string_view name);

formats::Likelihood likelihood_of(std::string_view name);

std::string_view without_extension(std::string_view name);

}  // namespace ckptdb::flax
