#pragma once

#include <optional>
#include <string_view>

namespace ckptdb::normalise {

// Where the digits of a layer's number are in a name.
struct LayerDigits {
  std::size_t start;
  std::size_t size;
};

// The number that ends the first part of `name` like `block_3`. Weights that are stacked on an axis have none.
std::optional<LayerDigits> find_layer(std::string_view name);

}  // namespace ckptdb::normalise
