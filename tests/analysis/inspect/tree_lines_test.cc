#include "analysis/inspect/tree_lines.h"

#include <gmock/gmock.h>

#include "analysis/leaf_rows.h"

namespace ckptdb::test {
namespace {

using testing::Contains;
using testing::ElementsAre;
using testing::IsSupersetOf;

std::vector<std::string> drawn(const LeafRows& leaves, bool folds = true) {
  std::vector<std::string> lines;
  for (const analysis::TreeLine& line : analysis::tree_lines(leaves, folds)) {
    lines.push_back(line.label + (line.summary.empty() ? "" : " " + line.summary));
  }
  return lines;
}

TEST(TreeLines, AThousandLeavesTakeADozenLines) {
  const LeafRows leaves = with_adam(layers(70));
  EXPECT_THAT(drawn(leaves), ElementsAre("state/", "params/block_{0..69}/", "attn/", "key", "query", "value", "mlp/",
                                         "down", "up", "opt/", "mu/ like params/", "nu/ like params/"));
  std::int64_t elements = 0;
  for (const analysis::TreeLine& line : analysis::tree_lines(leaves, true)) {
    if (line.leaf != nullptr || !line.summary.empty()) elements += line.totals.elements.value;
  }
  EXPECT_EQ(elements, 3 * 70 * (3 * 64 + 2 * 256));
}

TEST(TreeLines, UnfoldedHasEveryLeafInNaturalOrder) {
  LeafRows leaves = layers(11);
  std::reverse(leaves.begin(), leaves.end());
  std::vector<std::string> names;
  for (const analysis::TreeLine& line : analysis::tree_lines(leaves, false)) {
    if (line.leaf != nullptr) names.push_back(*line.leaf->name);
  }
  ASSERT_EQ(names.size(), 55);
  EXPECT_EQ(names[10], "block_2/attn/key");
  EXPECT_EQ(names[54], "block_10/mlp/up");
}

TEST(TreeLines, ALayerThatDiffersInAnyWayStandsApart) {
  for (int way = 0; way < 3; ++way) {
    LeafRows leaves = layers(6);
    analysis::LeafRow& odd = leaves[4 * 5];
    if (way == 0) odd.shape.whole = "[8,9]";
    if (way == 1) odd.dtype = "int8";
    if (way == 2) odd.partition_spec = R"(["data"])";
    EXPECT_THAT(drawn(leaves), IsSupersetOf({"block_{{0..3},5}/", "block_4/"})) << way;
  }
}

TEST(TreeLines, SaysHowACopyDiffers) {
  LeafRows leaves = with_adam(layers(2));
  for (analysis::LeafRow& leaf : leaves) {
    if (leaf.slot == "mu") leaf.dtype = "bfloat16";
    if (leaf.slot == "nu") leaf.partition_spec = R"(["data"])";
  }
  EXPECT_THAT(drawn(leaves),
              IsSupersetOf({"mu/ like params/ but in bfloat16", "nu/ like params/ but sharded differently"}));
}

TEST(TreeLines, FactoredStateIsCountedButNotCalledACopy) {
  LeafRows leaves = layers(2);
  for (analysis::LeafRow leaf : layers(2)) {
    leaf.shape.whole = "[8]";
    leaves.push_back(slot_of(leaf, "v_row"));
  }
  EXPECT_THAT(drawn(leaves), Contains("opt/v_row/ for 10 weights"));
}

TEST(TreeLines, SmallBranchesAreNotCopiesByChance) {
  EXPECT_THAT(
      drawn({weight("a/bias", "[2]"), weight("a/scale", "[2]"), weight("b/bias", "[2]"), weight("b/scale", "[2]")}),
      ElementsAre("state/params/", "a/", "bias", "scale", "b/", "bias", "scale"));
}

TEST(TreeLines, TakesAKeyOfManySlashes) { EXPECT_EQ(drawn({weight(std::string(100'000, '/'), "[1]")}).size(), 1); }

}  // namespace
}  // namespace ckptdb::test
