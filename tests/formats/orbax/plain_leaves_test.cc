#include "formats/orbax/plain_leaves.h"

#include <fmt/ranges.h>
#include <gtest/gtest.h>

#include "formats/orbax/tree_metadata.h"

namespace ckptdb::test {
namespace {

const std::string kAsOrbaxWrites =
    R"j({"tree_metadata": {"('a', 'b')": {"key_metadata": [{"key": "a", "key_type": 2}, {"key": "b", "key_type": 2}], )j"
    R"j("value_metadata": {"value_type": "jax.Array", "skip_deserialize": false, "write_shape": [10, 0]}}, )j"
    R"j("('c',)": {"key_metadata": [{"key": "c", "key_type": 1}], )j"
    R"j("value_metadata": {"value_type": "None", "skip_deserialize": true}}, )j"
    R"j("('d', 'b')": {"key_metadata": [{"key": "d", "key_type": 2}, {"key": "b", "key_type": 2}], )j"
    R"j("value_metadata": {"value_type": "scalar", "skip_deserialize": false, "write_shape": []}}}, )j"
    R"j("store_array_data_equal_to_fill_value": true, "custom_metadata": {"note": "a\nb"}})j";

std::string parsed(const std::string& text) {
  const Result<orbax::TreeMetadata> metadata = orbax::parse_tree_metadata(Buffer(text));
  if (!metadata) return "error";
  std::string all = fmt::format("{} {}", metadata->stores_every_chunk, metadata->custom_metadata.value_or(""));
  for (const model::RawLeaf& leaf : metadata->raw_tree.leaves) {
    all += fmt::format("; {} {} {} {}", fmt::join(leaf.keys, "/"), *leaf.value_type, leaf.is_stored,
                       leaf.write_shape ? fmt::format("{}", *leaf.write_shape) : "-");
  }
  return all;
}

bool is_plain(const std::string& text) {
  orbax::TreeMetadata metadata;
  orbax::LeafList leaves(metadata);
  return orbax::read_plain_leaves(text, leaves).has_value();
}

TEST(PlainLeaves, AreReadAsOrbaxWritesThem) {
  EXPECT_TRUE(is_plain(kAsOrbaxWrites));
  EXPECT_EQ(parsed(kAsOrbaxWrites),
            R"(true {"note":"a\nb"}; a/b jax.Array true [10, 0]; c None false -; d/b scalar true [])");
}

// A space at the start leaves the whole text to the JSON parser.
TEST(PlainLeaves, AgreeWithTheJsonParserAfterAnyEdit) {
  ASSERT_FALSE(is_plain(" " + kAsOrbaxWrites));
  for (std::size_t at = 0; at < kAsOrbaxWrites.size(); ++at) {
    EXPECT_EQ(parsed(kAsOrbaxWrites.substr(0, at)), parsed(" " + kAsOrbaxWrites.substr(0, at)));
    for (const char* edit :
         {"", "\"", "\\", "\\n", "\n", "0", "-", ".5", ", ", "]", "}", "é", "\xff", "99999999999999999999"}) {
      for (const std::size_t replaced : {0, 1}) {
        const std::string text = std::string(kAsOrbaxWrites).replace(at, replaced, edit);
        ASSERT_EQ(parsed(text), parsed(" " + text)) << text;
      }
    }
  }
}

}  // namespace
}  // namespace ckptdb::test
