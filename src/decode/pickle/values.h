#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "decode/pickle/document.h"
#include "model/tree.h"

// Python values that several readers meet.
namespace ckptdb::pickle {

// A tuple of integers that are not negative, or a `torch.Size`.
std::optional<model::Shape> as_shape(Value value, Arena& arena);

// A dict key as text, if it is a string, an integer, a boolean or None. A string that is too long to have been kept
// gives nothing, since two such keys could not be told apart.
model::Text as_key(Value key, Arena& arena);

// NumPy's name for a global such as `torch.float32`.
model::Text torch_dtype(Value global, Arena& arena);

// Appends the bytes that Protocol 2 wrote as the characters `text`. Returns how much of `text` was used: it stops at a
// character that is incomplete or that stands for no byte.
std::size_t append_latin1(std::string& out, std::string_view text);

// The start of a byte string, whether it was written as bytes or as a call that encodes text.
std::string kept_bytes(Value payload);

}  // namespace ckptdb::pickle
