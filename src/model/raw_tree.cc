#include "model/raw_tree.h"

#include <utility>

#include "util/key_joiner.h"
#include "util/sort_runs.h"
#include "util/text.h"

namespace ckptdb::model {

Amount dtype_bytes(std::string_view dtype) {
  if (is_one_of(dtype, {"float32", "int32", "uint32", "complex32"})) return 4;
  if (is_one_of(dtype, {"bfloat16", "float16", "int16", "uint16"})) return 2;
  if (is_one_of(dtype, {"float64", "int64", "uint64", "complex64"})) return 8;
  if (dtype == "complex128") return 16;
  if (is_one_of(dtype, {"bool", "int8", "uint8", "int4", "uint4", "int2", "uint2"})) return 1;
  if (dtype.starts_with("float8_") || dtype.starts_with("float6_") || dtype.starts_with("float4_")) return 1;
  return std::nullopt;
}

// The leaves change places within their vector, since fresh memory for a large model's costs more than sorting it.
std::vector<std::uint32_t> RawTree::sort(Prefixes prefixes) {
  struct Keyed {
    std::string_view key;
    std::uint32_t origin;
    std::uint32_t from;  // Where its leaf is now.
  };
  KeyJoiner joiner(append_natural_key, '\1');
  Arena keys;
  std::vector<Keyed> order;
  order.reserve(leaves.size());
  for (std::uint32_t i = 0; i < leaves.size(); ++i) order.push_back({keys.keep(joiner.join(leaves[i].keys)), i, i});
  sort_runs(order, [](const Keyed& a, const Keyed& b) { return a.key < b.key; });

  for (std::size_t start = 0; start < order.size(); ++start) {
    if (order[start].from == start) continue;
    const RawLeaf displaced = leaves[start];
    std::size_t to = start;
    for (std::size_t from = 0; (from = std::exchange(order[to].from, to)) != start; to = from)
      leaves[to] = leaves[from];
    leaves[to] = displaced;
  }
  std::vector<std::uint32_t> origins;
  origins.reserve(order.size());
  for (std::size_t i = 0; i < order.size(); ++i) {
    const bool begins_next = i + 1 < order.size() && order[i + 1].key.starts_with(order[i].key);
    if (begins_next && (prefixes == Prefixes::drop || order[i + 1].key == order[i].key)) continue;
    if (origins.size() != i) leaves[origins.size()] = leaves[i];
    origins.push_back(order[i].origin);
  }
  leaves.resize(origins.size());
  return origins;
}

}  // namespace ckptdb::model
