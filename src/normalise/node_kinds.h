#pragma once

#include <algorithm>
#include <span>
#include <string_view>
#include <vector>

#include "model/raw_tree.h"
#include "model/words.h"
#include "util/text.h"

// The nodes of a sorted tree, and tests that tell what a node holds from the keys of its children.
namespace ckptdb::normalise {

using Leaves = std::span<const model::RawLeaf>;

// The leaves under one key of a node.
struct Child {
  std::string_view key;
  Leaves leaves;
  bool is_leaf;  // Also true if the child holds only NNX's `value`.

  [[nodiscard]] bool holds_array() const {
    return std::ranges::any_of(leaves, [](const model::RawLeaf& leaf) { return leaf.kind == model::LeafKind::array; });
  }
};

// The children of one node of a sorted tree, since a key's meaning can depend on those beside it.
struct Node {
  std::size_t depth;
  std::vector<Child> children;

  // Flat names allow a leaf and a subtree to share a key. They are then two children.
  [[gnu::flatten]] Node(Leaves leaves, std::size_t at_depth) : depth(at_depth) {
    children.reserve(std::min<std::size_t>(leaves.size(), 8));
    const auto goes_deeper = [&](const model::RawLeaf& leaf) { return leaf.keys.size() > depth + 1; };
    while (!leaves.empty()) {
      const auto keys = leaves.front().keys;
      std::size_t count = 1;
      while (keys.size() > depth + 1 && count < leaves.size() && goes_deeper(leaves[count]) &&
             is_same_text(leaves[count].keys[depth], keys[depth])) {
        ++count;
      }
      const bool is_boxed = keys.size() == depth + 2 && words::kBox.has(keys.back());
      children.push_back({keys[depth], leaves.first(count), count == 1 && (keys.size() == depth + 1 || is_boxed)});
      leaves = leaves.subspan(count);
    }
  }

  template <typename Predicate>
  [[nodiscard]] bool any(Predicate holds) const {
    return std::any_of(children.begin(), children.end(), holds);
  }
  [[nodiscard]] bool has(std::string_view key) const {
    return any([&](const Child& child) { return is_same_text(child.key, key); });
  }
};

// Whether a slot such as `mu` comes first below `child`, after skipping keys such as `0` and `inner_state`.
bool has_slot_below(const Child& child, std::size_t depth);

// Whether any leaf under `child` is named as weights usually are.
bool holds_weight(const Child& child);

// Whether the node is Optax state that was saved with no `opt_state` above it.
bool is_bare_optimizer(const Node& node);

// Whether `model` here stands beside training state, and not beside other modules such as `lm_head`.
bool is_training_state(const Node& node);

}  // namespace ckptdb::normalise
