#pragma once

#include <cstddef>
#include <map>
#include <string>
#include <vector>

#include "support/files.h"

namespace ckptdb::test {

using Weights = std::map<std::string, std::vector<float>>;

// Three float32 tensors of `elements` each, `layers.0.weight` and so on, drawn from a normal distribution.
Weights random_weights(unsigned seed, std::size_t elements = 256);

void write_safetensors(const fs::path& path, const Weights& weights);

// Flips one bit, and leaves the file's size and modification time as they were.
void flip_bit(const fs::path& path, std::size_t bit);

}  // namespace ckptdb::test
