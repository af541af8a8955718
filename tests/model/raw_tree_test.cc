#include "model/raw_tree.h"

#include <gmock/gmock.h>

#include "util/text.h"

namespace ckptdb::test {
namespace {

std::vector<std::string> paths_after_sort(model::RawTree::Prefixes prefixes) {
  const std::vector<std::vector<std::string_view>> keys = {{"w", "absmax"}, {"w"}, {"b"}, {"b"}};
  model::RawTree tree;
  for (const auto& one : keys) tree.leaves.push_back({.keys = one});
  tree.sort(prefixes);
  std::vector<std::string> paths;
  paths.reserve(tree.leaves.size());
  for (const model::RawLeaf& leaf : tree.leaves) paths.push_back(joined(leaf.keys, "/"));
  return paths;
}

TEST(RawTree, ALeafWhoseKeysBeginAnothersStaysOnlyOnRequest) {
  EXPECT_THAT(paths_after_sort(model::RawTree::Prefixes::drop), testing::ElementsAre("b", "w/absmax"));
  EXPECT_THAT(paths_after_sort(model::RawTree::Prefixes::keep), testing::ElementsAre("b", "w", "w/absmax"));
}

}  // namespace
}  // namespace ckptdb::test
