#include "model/raw_tree.h"

#include "util/key_joiner.h"
#include "util/sort_runs.h"
#include "util/text.h"

namespace ckptdb::model {

void RawTree::sort(Prefixes prefixes) {
  struct Keyed {
    std::string_view key;
    const RawLeaf* leaf;
  };
  KeyJoiner joiner(append_natural_key, '\1');
  Arena keys;
  std::vector<Keyed> order;
  order.reserve(leaves.size());
  for (const RawLeaf& leaf : leaves) order.push_back({keys.keep(joiner.join(leaf.keys)), &leaf});
  sort_runs(order, [](const Keyed& a, const Keyed& b) { return a.key < b.key; });

  std::vector<RawLeaf> sorted;
  sorted.reserve(order.size());
  for (auto one = order.begin(); one != order.end(); ++one) {
    const bool begins_next = one + 1 != order.end() && one[1].key.starts_with(one->key);
    if (!begins_next || (prefixes == Prefixes::keep && one[1].key != one->key)) sorted.push_back(*one->leaf);
  }
  leaves = std::move(sorted);
}

}  // namespace ckptdb::model
