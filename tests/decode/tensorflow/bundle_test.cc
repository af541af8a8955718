#include "decode/tensorflow/bundle.h"

#include <gmock/gmock.h>

#include "decode/tensorflow/object_graph.h"
#include "support/bundle_writer.h"

namespace ckptdb::test::bundles {
namespace {

using tensorflow::read_bundle;

std::string index_of(Rows rows) {
  rows.emplace("", header());
  return table_of({block_of(rows)});
}

// The entry of a tensor `w` with 200 elements, and the row of its slice from 100 to 170.
std::string partitioned(int times_listed = 1) {
  std::string entry = number_field(1, 1) + bytes_field(2, bytes_field(2, number_field(1, 200)));
  while (times_listed-- > 0) entry += bytes_field(7, bytes_field(1, number_field(1, 100) + number_field(2, 70)));
  return entry;
}
const std::string kSliceKey("\0w\0\1\1\1\xc0\x64\xc0\x46", 10);

TEST(TensorflowBundle, ReadsAnIndexOfSeveralBlocks) {
  const std::string index = table_of({block_of({{"", header()}, {"a", floats(2, 12)}}), block_of({{"b", floats(3)}})});
  const tensorflow::Bundle bundle = read_bundle(index).value();
  EXPECT_EQ(bundle.find("b"), 1);
  EXPECT_EQ(bundle.slices.at(0).tensor, 1);
  EXPECT_EQ(bundle.slices.at(1).end(), 20);
}

TEST(TensorflowBundle, APartOfAPartitionedTensorIsNoDamage) {
  const tensorflow::Bundle bundle = read_bundle(index_of({{"w", partitioned()}, {kSliceKey, floats(70)}})).value();
  EXPECT_THAT(bundle.slices.at(0).origin, testing::ElementsAre(100));
  EXPECT_EQ(bundle.tensors.at(0).stored_elements, 70);
  EXPECT_FALSE(bundle.tensors[0].is_whole());
}

TEST(TensorflowBundle, TellsDamageFromWhatIsNotRead) {
  const std::vector<std::pair<std::string, Cause>> cases = {
      {index_of({}).substr(0, 60), Cause::truncated},
      {index_of({}).replace(3, 1, "x"), Cause::corrupt},
      {table_of({block_of({{"", header()}})}, 1), Cause::unsupported},
      {index_of({{"", header() + number_field(2, 1)}}), Cause::unsupported},
      {table_of({block_of({{"a", floats(1)}})}), Cause::corrupt},
      {table_of({block_of({{"", header()}}), block_of({{"", header()}})}), Cause::corrupt},
      {index_of({{"a", floats(-1)}}), Cause::corrupt},
      {index_of({{"a", floats(1LL << 60)}}), Cause::corrupt},
      {index_of({{"a", floats(2) + number_field(5, 7)}}), Cause::corrupt},
      {index_of({{"a", floats(2) + number_field(3, 1)}}), Cause::corrupt},
      {index_of({{"a", floats(2)}, {"b", floats(2, 4)}}), Cause::corrupt},
      {index_of({{"w", partitioned()}}), Cause::corrupt},
      {index_of({{"w", partitioned(2)}, {kSliceKey, floats(70)}}), Cause::corrupt},
  };
  for (std::size_t i = 0; i < cases.size(); ++i) {
    const Result<tensorflow::Bundle> bundle = read_bundle(cases[i].first);
    ASSERT_FALSE(bundle) << i;
    EXPECT_EQ(bundle.error().cause, cases[i].second) << i;
  }
}

TEST(TensorflowChecksum, TheSharesOfPiecesAddUpToTheWhole) {
  EXPECT_EQ(tensorflow::crc32c("123456789"), 0xe3069283);
  const std::string tail(100'003, 'x');
  const auto share = [](std::string_view piece, std::size_t after) {
    return tensorflow::share_of_piece(tensorflow::crc32c(piece), static_cast<std::int64_t>(after));
  };
  EXPECT_EQ(share("ab", tail.size() + 3) ^ share("cde", tail.size()) ^ share(tail, 0),
            tensorflow::crc32c("abcde" + tail));
}

TEST(TensorflowObjectGraph, MayHaveCyclesButNoEdgeToNowhere) {
  const tensorflow::Bundle bundle = read_bundle(index_of({{"a", floats(1)}})).value();
  const auto graph_with_edge_to = [&](int node) {
    const auto edge = [](int to) { return bytes_field(1, number_field(1, to) + bytes_field(2, "next")); };
    const std::string graph =
        bytes_field(1, edge(1)) + bytes_field(1, edge(node) + bytes_field(2, bytes_field(3, "a")));
    return tensorflow::read_object_graph(base_128(graph.size()) + fixed(0, 4) + graph, bundle);
  };
  EXPECT_EQ(graph_with_edge_to(0).value().variables.at(0).path, "next");
  EXPECT_FALSE(graph_with_edge_to(2));
}

}  // namespace
}  // namespace ckptdb::test::bundles
