#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>
#include <vector>

#include "decode/values/digest.h"
#include "decode/values/statistics.h"

namespace ckptdb::values {

// The two loops that see every byte, compiled for one instruction set.
struct Kernel {
  std::string_view name;

  // Adds `count` words to the digest's sums. The first is the tensor's word number `first`.
  void (*add_words)(const char* data, std::size_t count, std::uint64_t first, Sums& sums);

  void (*add_statistics)(const Element& element, const char* data, std::size_t count, Statistics& total);
};

// Those that this machine can run, best first.
std::vector<Kernel> supported_kernels();

const Kernel& best_kernel();

}  // namespace ckptdb::values
