#pragma once

#include <optional>
#include <string>
#include <vector>

#include "decode/msgpack/tokens.h"
#include "model/raw_tree.h"

// A PyTree as Flax and older Orbax serialise it.
namespace ckptdb::msgpack {

// Where the elements of a tensor are, or those of one piece of it.
struct Payload {
  model::RawLeaf leaf;
  std::int64_t offset = 0;  // In the file, for an array.
  std::int64_t first = 0;   // A piece has `count` elements, from this position on.
  Amount count{};
  std::string bytes{};  // A Python number is here instead, little-endian.
};

struct PyTree {
  model::RawTree raw_tree;  // Sorted. After an error, the leaves that came before it.
  std::optional<Error> error;
  std::vector<Payload> payloads{};  // Only if they were asked for.
};

enum class Payloads : std::uint8_t { skip, locate };

PyTree read_pytree(std::int64_t size, Fetch fetch, Payloads payloads = Payloads::skip);

// Whether a file's first bytes start a map or list of named things, as a PyTree does and text or pickles do not.
bool starts_like_pytree(std::string_view head);

// Whether they also reach an array, which tells a checkpoint from other msgpack.
bool starts_with_array(std::string_view head);

}  // namespace ckptdb::msgpack
