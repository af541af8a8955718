#include "util/seal.h"

#include <gtest/gtest.h>

namespace ckptdb {
namespace {

TEST(Seal, OpensOnlyWithItsSecret) {
  for (const std::string& text : {std::string(), std::string("a\0b", 3), std::string(100'000, 'x')}) {
    const std::string sealed = seal("secret", text).value();
    EXPECT_EQ(unseal("secret", sealed), text);
    EXPECT_EQ(unseal("Secret", sealed), std::nullopt);
    EXPECT_EQ(unseal("", sealed), std::nullopt);
  }
}

TEST(Seal, HidesTheTextAndNeverRepeatsItself) {
  const std::string sealed = seal("secret", "a private text").value();
  EXPECT_EQ(sealed.find("private"), std::string::npos);
  EXPECT_NE(seal("secret", "a private text"), sealed);
}

TEST(Seal, DoesNotOpenOnceAnyByteHasChanged) {
  const std::string sealed = seal("secret", "a private text").value();
  for (std::size_t i = 0; i < sealed.size(); ++i) {
    std::string changed = sealed;
    changed[i] ^= 1;
    EXPECT_EQ(unseal("secret", changed), std::nullopt) << i;
    EXPECT_EQ(unseal("secret", sealed.substr(0, i)), std::nullopt) << i;
  }
  EXPECT_EQ(unseal("secret", sealed + '\0'), std::nullopt);
}

}  // namespace
}  // namespace ckptdb
