#include "decode/msgpack/pytree.h"
#include "support/reading.h"
#include "util/text.h"

namespace ckptdb::test {
namespace {

using namespace std::string_literals;

msgpack::PyTree pytree_of(const std::string& bytes) {
  return msgpack::read_pytree(static_cast<std::int64_t>(bytes.size()), [&](std::int64_t offset, std::int64_t length) {
    return Buffer(std::string_view(bytes).substr(offset, length));
  });
}

std::string packed(const std::string& text) { return static_cast<char>(0xa0 + text.size()) + text; }

std::string first_flax_file() {
  for (const auto& entry : fs::recursive_directory_iterator(fixture("cases/flax-msgpack"))) {
    if (entry.is_regular_file()) return read_file(entry);
  }
  return "";
}

TEST(Msgpack, EveryTruncationIsAnError) {
  const std::string whole = first_flax_file();
  ASSERT_FALSE(pytree_of(whole).error);
  for (std::size_t length = 0; length < whole.size(); length += length < 600 ? 1 : 97) {
    EXPECT_EQ(pytree_of(whole.substr(0, length)).error.value().cause, Cause::truncated) << length;
  }
  EXPECT_EQ(pytree_of(whole + "x").error.value().cause, Cause::corrupt);
}

TEST(Msgpack, StepsOverGigabytesWithoutFetchingThem) {
  constexpr std::int64_t kData = 0x80000000;
  const std::string head =
      "\x81" + packed("w") + "\xc9\x80\0\0\x12\x01\x93\x91\xce\x80\0\0\0"s + packed("uint8") + "\xc6\x80\0\0\0"s;
  std::int64_t fetched = 0;
  const msgpack::PyTree tree = msgpack::read_pytree(
      static_cast<std::int64_t>(head.size()) + kData, [&](std::int64_t offset, std::int64_t length) {
        fetched += length;
        return Buffer((head + std::string(length, '\0')).substr(offset, length));
      });
  EXPECT_FALSE(tree.error);
  EXPECT_THAT(tree.raw_tree.leaves.at(0).shape.value(), ElementsAre(kData));
  EXPECT_LT(fetched, 100'000);
}

TEST(Msgpack, PlainValuesAndTuples) {
  const msgpack::PyTree tree = pytree_of("\x84" + packed("a") + "\x07" + packed("b") + "\xc7\x03\x04\x92\xc3\xc0" +
                                         "\xff" + packed("PLACEHOLDER://x.y") + packed("d") + "\x80");
  ASSERT_FALSE(tree.error);
  std::vector<std::string> leaves;
  for (const model::RawLeaf& leaf : tree.raw_tree.leaves) {
    leaves.push_back(joined(leaf.keys, "/") + " " + std::string(leaf.dtype.value_or(leaf.storage_name.value_or("-"))));
  }
  EXPECT_THAT(leaves, ElementsAre("-1 x.y", "a int64", "b/0 bool", "b/1 -", "d -"));
}

TEST(Msgpack, AT5xSpecIsOneArray) {
  const msgpack::PyTree tree =
      pytree_of("\x81" + packed("w") + "\x84" + packed("driver") + packed("zarr") + packed("dtype") +
                packed("float32") + packed("kvstore") + "\x81" + packed("path") + packed("target.w/") +
                packed("metadata") + "\x81" + packed("shape") + "\x92\x0a\x05");
  ASSERT_EQ(tree.raw_tree.leaves.size(), 1U);
  EXPECT_EQ(tree.raw_tree.leaves[0].storage_name, "target.w/");
  EXPECT_EQ(tree.raw_tree.leaves[0].dtype, "float32");
  EXPECT_THAT(tree.raw_tree.leaves[0].shape.value(), ElementsAre(10, 5));
}

TEST(Msgpack, DepthIsLimited) { EXPECT_EQ(pytree_of(std::string(100'000, '\x91')).error.value().cause, Cause::limit); }

TEST(Msgpack, OtherFilesAreNotTakenForCheckpoints) {
  EXPECT_TRUE(msgpack::starts_with_array(first_flax_file().substr(0, 4096)));
  for (const std::string& head :
       {"model_checkpoint_path: \"x\""s, "\x80\x04\x95"s, "\x89PNG\r\n"s, "PK\3\4"s, "\x93NUMPY"s, ""s}) {
    EXPECT_FALSE(msgpack::starts_like_pytree(head)) << head;
  }
  EXPECT_FALSE(msgpack::starts_with_array("\x81" + packed("rows") + "\x92\x01\x02"));
}

}  // namespace
}  // namespace ckptdb::test
