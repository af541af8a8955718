#include <fmt/format.h>
#include <gmock/gmock.h>

#include "analysis/diff/diff_lines.h"
#include "analysis/leaf_rows.h"
#include "util/text.h"

namespace ckptdb::test {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

std::vector<std::string> changes(const LeafRows& before, const LeafRows& after, bool folds = true) {
  std::vector<std::string> lines;
  for (const analysis::DiffLine& line : analysis::diff_lines(analysis::compare(before, after), folds)) {
    lines.push_back(fmt::format("{}|{}|{}|{}|{}", line.is_rename ? "renamed" : to_string(line.kind),
                                joined(line.groups, ","), line.name, line.detail, line.tensor_count));
  }
  return lines;
}

LeafRows renamed(const LeafRows& weights, const std::string& from, const std::string& to) {
  LeafRows leaves;
  for (const analysis::LeafRow& leaf : weights) {
    std::string name = *leaf.name;
    if (contains(name, from)) name.replace(name.find(from), from.size(), to);
    leaves.push_back(weight(name, *leaf.shape.whole));
  }
  return leaves;
}

TEST(Compare, TellsStackedLayersFromUnstackedOnes) {
  const LeafRows stacked = {weight("block/attn/key", "[3,8,8]"), weight("block/mlp/up", "[8,3,32]"),
                            weight("block/mlp/down", "[4,32,8]")};
  const LeafRows unstacked = layers(3);
  const analysis::Comparison comparison = analysis::compare(stacked, unstacked);
  std::vector<std::string> stacks;
  for (const analysis::Stack& stack : comparison.stacked_before) {
    stacks.push_back(
        fmt::format("{} {} {} {}", *stack.stacked->name, stack.axis, stack.layers.size(), *stack.layers[0]->name));
  }
  EXPECT_THAT(stacks,
              testing::UnorderedElementsAre("block/attn/key 0 3 block_0/attn/key", "block/mlp/up 1 3 block_0/mlp/up"));
  EXPECT_THAT(comparison.stacked_after, IsEmpty());
  EXPECT_EQ(analysis::compare(unstacked, stacked).stacked_after.size(), 2);
}

TEST(Compare, ItemsMayHaveOtherNames) {
  EXPECT_THAT(changes({weight("w", "[2]", "state")}, {weight("w", "[2]", "model")}), IsEmpty());
}

TEST(Compare, NamesakesInTwoItemsStayWithTheirItems) {
  const LeafRows before = {weight("w", "[2]", "actor"), weight("w", "[3]", "critic")};
  EXPECT_THAT(changes(before, {weight("w", "[3]", "actor"), weight("w", "[2]", "critic")}),
              ElementsAre("shape|param|actor/w|[2] → [3]|1", "shape|param|critic/w|[3] → [2]|1"));
  EXPECT_THAT(changes(before, {weight("w", "[3]", "q"), weight("w", "[2]", "pi")}), IsEmpty());
  EXPECT_THAT(changes(before, {weight("w", "[3]", "critic")}), ElementsAre("removed|param|actor/w|float32[2]|1"));
}

TEST(Compare, WhatOneItemLostIsNotWhatAnotherGained) {
  LeafRows before = {weight("w", "[2]", "actor"), weight("w", "[2]", "critic")};
  LeafRows after = before;
  before.push_back(weight("extra", "[4]", "actor"));
  after.push_back(weight("extra", "[4]", "critic"));
  EXPECT_TRUE(analysis::compare(before, after).has_differences());
}

TEST(Compare, FoldsLayersAndSlots) {
  LeafRows after = layers(12);
  for (analysis::LeafRow& leaf : after) {
    if (leaf.name->ends_with("up")) leaf.shape.whole = "[32,8]";
  }
  EXPECT_THAT(changes(with_adam(layers(12)), with_adam(after)),
              ElementsAre("shape|param,mu,nu|block_{0..11}/mlp/up|[8,32] → [32,8], transposed|36"));
  EXPECT_EQ(changes(with_adam(layers(12)), with_adam(after), false).size(), 36);
}

TEST(Compare, NamesWholeModulesAndSlotsOnce) {
  EXPECT_THAT(changes(with_adam(layers(2)), layers(12)),
              ElementsAre("removed|mu,nu|||20", "added|param|block_{2..11}/...||50"));
}

TEST(Compare, AShapeAndADtypeAreTwoChanges) {
  analysis::LeafRow after = weight("w", "[3]");
  after.dtype = "int8";
  EXPECT_THAT(changes({weight("w", "[2]")}, {after}),
              ElementsAre("shape|param|w|[2] → [3]|1", "dtype|param|w|float32 → int8|1"));
}

TEST(Compare, UnknownIsNeitherSameNorChanged) {
  analysis::LeafRow a = weight("w", "[2]");
  analysis::LeafRow b = a;
  a.shape = {std::nullopt, "[2]"};
  b.shape = {std::nullopt, "[4]"};
  b.dtype.reset();
  const LeafRows before = {a};
  const LeafRows after = {b};
  const analysis::Comparison comparison = analysis::compare(before, after);
  EXPECT_FALSE(comparison.has_differences());
  EXPECT_EQ(comparison.identical, 0);
  EXPECT_EQ(comparison.unknown_shapes, 1);
  EXPECT_EQ(comparison.unknown_dtypes, 1);
  EXPECT_THAT(changes(before, after), ElementsAre("shape?|param|w|≥ [2] → ≥ [4]|1"));
}

TEST(Renames, FindsARenamedStack) {
  EXPECT_THAT(changes(layers(40), layers(40, "layers_")), ElementsAre("renamed|param||block_* → layers_*|200"));
}

TEST(Renames, TellsApartTensorsOfOneShape) {
  const LeafRows after = renamed(renamed(layers(3), "query", "q_proj"), "key", "k_proj");
  EXPECT_THAT(changes(with_adam(layers(3)), with_adam(after)),
              ElementsAre("renamed|param,mu,nu|block_{0..2}/attn/key|key → k_proj|9",
                          "renamed|param,mu,nu|block_{0..2}/attn/query|query → q_proj|9"));
}

TEST(Renames, SeesThroughATranspose) {
  EXPECT_THAT(changes({weight("fc/weight", "[4,2]")}, {weight("fc/kernel", "[2,4]")}),
              ElementsAre("renamed|param|fc/weight|weight → kernel, transposed|1"));
}

TEST(Renames, MakesNoGuessOnATieOrAnotherShape) {
  const auto is_no_rename = testing::Each(testing::Not(testing::StartsWith("renamed")));
  EXPECT_THAT(changes({weight("mlp/a", "[2,2]")}, {weight("mlp/b", "[2,2]"), weight("mlp/c", "[2,2]")}), is_no_rename);
  EXPECT_THAT(changes({weight("head", "[2,2]")}, {weight("heads", "[2,3]")}), is_no_rename);
  EXPECT_THAT(changes({weight("bias", "[2]")}, {weight("norm", "[2]")}), is_no_rename);
}

}  // namespace
}  // namespace ckptdb::test
