#pragma once

#include <string_view>

#include "formats/claims.h"

// What a file's name says about whether `torch.save` wrote a checkpoint into it.
namespace ckptdb::torch {

// For a name with a usual extension.
formats::Likelihood likelihood_of(std::string_view name);

// For any other, such as `checkpoint_5` or `model.dat`.
formats::Likelihood likelihood_of_unusual(std::string_view name);

// A name without an extension such as `.pt` or `.pth.tar`.
std::string_view stem_of(std::string_view name);

// Whether a library gives this name only to a file of `torch.save`, so that anything else under it is damage.
bool is_standard_name(std::string_view name);

// Whether it is a file without tensors that a Trainer needs to resume. It is an item only if it is damaged.
bool is_needed_side_file(std::string_view name);

}  // namespace ckptdb::torch
