#include "model/raw_tree.h"

#include <algorithm>
#include <numeric>

#include "util/key_joiner.h"
#include "util/text.h"

namespace ckptdb::model {

void RawTree::sort(Prefixes prefixes) {
  KeyJoiner joiner(append_natural_key, '\1');
  std::string all_keys;
  std::vector<std::size_t> starts = {0};
  for (const RawLeaf& leaf : leaves) {
    all_keys += joiner.join(leaf.keys);
    starts.push_back(all_keys.size());
  }
  const auto key_of = [&](std::size_t i) { return std::string_view(&all_keys[starts[i]], starts[i + 1] - starts[i]); };

  std::vector<std::size_t> order(leaves.size());
  std::iota(order.begin(), order.end(), 0);
  std::stable_sort(order.begin(), order.end(), [&](std::size_t a, std::size_t b) { return key_of(a) < key_of(b); });

  std::vector<RawLeaf> sorted;
  sorted.reserve(order.size());
  for (std::size_t i = 0; i < order.size(); ++i) {
    const std::string_view key = key_of(order[i]);
    const bool begins_next = i + 1 < order.size() && key_of(order[i + 1]).starts_with(key);
    if (!begins_next || (prefixes == Prefixes::keep && key_of(order[i + 1]) != key)) sorted.push_back(leaves[order[i]]);
  }
  leaves = std::move(sorted);
}

}  // namespace ckptdb::model
