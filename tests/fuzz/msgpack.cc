#include <cstdlib>

#include "decode/msgpack/pytree.h"
#include "normalise/build_tree.h"

extern "C" int LLVMFuzzerTestOneInput(const char* data, std::size_t size) {
  using namespace ckptdb;
  const std::string_view bytes(data, size);
  const auto fetch = [&](std::int64_t offset, std::int64_t length) {
    if (offset < 0 || length < 0 || static_cast<std::size_t>(offset + length) > size) std::abort();
    return Buffer(bytes.substr(offset, length));
  };
  const msgpack::PyTree tree = msgpack::read_pytree(static_cast<std::int64_t>(size), fetch);
  if (!tree.error && tree.raw_tree.leaves.empty()) std::abort();
  normalise::build_tree(tree.raw_tree.leaves, {});
  msgpack::starts_like_pytree(bytes);
  return 0;
}
