#include <fmt/format.h>

#include "support/reading.h"
#include "util/text.h"

namespace ckptdb::test {
namespace {

// "SHAPE LOWER_BOUND" of the leaf `w` in an item that has only its JSON files.
std::string proved(const std::string& value_metadata, const std::string& sharding = "") {
  InMemory item;
  item["_METADATA"] =
      R"({"tree_metadata": {"w": {"key_metadata": [{"key": "w"}], "value_metadata": {)" + value_metadata + "}}}}";
  if (!sharding.empty()) {
    item["_sharding"] = R"({"dw==":)";
    append_json_string(item["_sharding"], sharding);
    item["_sharding"] += '}';
  }
  const model::Checkpoint read = item.read();
  EXPECT_EQ(status_of(read), "metadata_only");
  const model::LeafType& type = read.items.at(0).tree->types.at(0);
  EXPECT_EQ(type.dtype, std::nullopt);
  EXPECT_EQ(read.items[0].tree->structure, std::nullopt);
  return fmt::format("{} {}", type.shape.value_or("?"), type.min_elements.value_or(-1));
}

std::string on_mesh(const std::string& spec) {
  return R"({"sharding_type": "NamedSharding", "shape": [2, 3], "axis_names": ["x", "y"], "partition_spec": )" + spec +
         "}";
}

TEST(SideFiles, ProveAShapeOnlyWhereNoReplicaSharedTheWriting) {
  const std::string piece = R"("value_type": "jax.Array", "write_shape": [4, 5])";
  EXPECT_EQ(proved(piece), "? 20");
  EXPECT_EQ(proved(piece, R"({"sharding_type": "SingleDeviceSharding"})"), "[4,5] 20");
  EXPECT_EQ(proved(piece, on_mesh(R"(["x", "y"])")), "[8,15] 120");
  EXPECT_EQ(proved(piece, on_mesh(R"([null, ["x", "y"]])")), "[4,30] 120");
  EXPECT_EQ(proved(piece, on_mesh(R"(["y"])")), "? 60");
  EXPECT_EQ(proved(piece, on_mesh("[]")), "? 20");
  EXPECT_EQ(proved(piece, on_mesh(R"(["z"])")), "? 20");
  EXPECT_EQ(proved(piece, R"({"sharding_type": "GSPMDSharding"})"), "? 20");
}

TEST(SideFiles, RankZeroIsAlwaysKnownAndHostArraysNever) {
  EXPECT_EQ(proved(R"("value_type": "scalar")"), "[] 1");
  EXPECT_EQ(proved(R"("value_type": "jax.Array", "write_shape": [])"), "[] 1");
  EXPECT_EQ(proved(R"("value_type": "np.ndarray")"), "? -1");
}

TEST(TreeMetadata, DropsAnEntryThatBeginsAnother) {
  InMemory item;
  const auto leaf = [](const std::string& keys) {
    return R"({"key_metadata": [)" + keys + R"(], "value_metadata": {"value_type": "np.ndarray"}})";
  };
  item["_METADATA"] = fmt::format(R"({{"tree_metadata": {{"1": {}, "2": {}, "3": {}}}}})", leaf(R"({"key": "ab"})"),
                                  leaf(R"({"key": "a"}, {"key": "b"})"), leaf(R"({"key": "a"})"));
  const model::Checkpoint read = item.read();
  std::vector<std::string_view> paths;
  for (const model::Leaf& one : read.items.at(0).tree->leaves) paths.push_back(one.path);
  EXPECT_THAT(paths, ElementsAre("a/b", "ab"));
}

}  // namespace
}  // namespace ckptdb::test
