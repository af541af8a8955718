#include "util/base64.h"

#include <gtest/gtest.h>

namespace ckptdb::test {
namespace {

TEST(Base64, EncodesInBothAlphabets) {
  EXPECT_EQ(encode_base64(""), "");
  EXPECT_EQ(encode_base64("f"), "Zg==");
  EXPECT_EQ(encode_base64("foo"), "Zm9v");
  EXPECT_EQ(encode_base64("\xfb\xff"), "+/8=");
  EXPECT_EQ(encode_base64_for_urls("\xfb\xff"), "-_8");
}

TEST(Base64, DecodesWhatItEncodesAtAnyLength) {
  for (const std::size_t length : {0, 1, 2, 3, 4, 5, 2'000'000}) {
    std::string bytes;
    while (bytes.size() < length) bytes += static_cast<char>(bytes.size() % 251);
    EXPECT_TRUE(decode_base64(encode_base64(bytes)) == bytes) << length;
    EXPECT_TRUE(decode_base64(encode_base64_for_urls(bytes)) == bytes) << length;
  }
}

TEST(Base64, RefusesOtherText) {
  for (const char* bad : {"Z", "Zg=v", " Zm9", "Zm9\n", "a.b/"}) EXPECT_EQ(decode_base64(bad), std::nullopt) << bad;
}

}  // namespace
}  // namespace ckptdb::test
