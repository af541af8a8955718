#pragma once

#include <string>
#include <vector>

#include "analysis/inspect/contents.h"

namespace ckptdb::test {

using LeafRows = std::vector<analysis::LeafRow>;

inline analysis::LeafRow weight(const std::string& name, const std::string& shape, const std::string& item = "state") {
  std::int64_t elements = 1;
  for (const std::int64_t extent : analysis::extents_of(shape)) elements *= extent;
  return {.item = item,
          .keys = "params/" + name,
          .path = "params/" + name,
          .role = model::Role::param,
          .name = name,
          .dtype = "float32",
          .shape = {shape},
          .totals = {{1}, {elements}, {4 * elements}, {4 * elements}}};
}

inline analysis::LeafRow slot_of(analysis::LeafRow leaf, const std::string& slot) {
  leaf.keys = leaf.path = "opt/" + slot + "/" + *leaf.name;
  leaf.role = model::Role::optimizer;
  leaf.slot = slot;
  return leaf;
}

// `count` layers of five weights, named `{prefix}N/...`.
inline LeafRows layers(int count, const std::string& prefix = "block_") {
  LeafRows leaves;
  for (int i = 0; i < count; ++i) {
    const std::string layer = prefix + std::to_string(i);
    for (const char* name : {"/attn/key", "/attn/query", "/attn/value"})
      leaves.push_back(weight(layer + name, "[8,8]"));
    leaves.push_back(weight(layer + "/mlp/down", "[32,8]"));
    leaves.push_back(weight(layer + "/mlp/up", "[8,32]"));
  }
  return leaves;
}

inline LeafRows with_adam(const LeafRows& weights) {
  LeafRows leaves;
  for (const char* slot : {"mu", "nu"}) {
    for (const analysis::LeafRow& leaf : weights) leaves.push_back(slot_of(leaf, slot));
  }
  leaves.insert(leaves.end(), weights.begin(), weights.end());
  return leaves;
}

}  // namespace ckptdb::test
