#pragma once

#include <optional>

#include "decode/msgpack/tokens.h"
#include "model/raw_tree.h"

// A PyTree as Flax and older Orbax serialise it.
namespace ckptdb::msgpack {

struct PyTree {
  model::RawTree raw_tree;  // Sorted. After an error, the leaves that came before it.
  std::optional<Error> error;
};

PyTree read_pytree(std::int64_t size, Fetch fetch);

// Whether a file's first bytes start a map or list of named things, as a PyTree does and text or pickles do not.
bool starts_like_pytree(std::string_view head);

// Whether they also reach an array, which tells a checkpoint from other msgpack.
bool starts_with_array(std::string_view head);

}  // namespace ckptdb::msgpack
