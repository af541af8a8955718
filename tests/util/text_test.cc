#include "util/text.h"

#include "support/reading.h"
#include "util/human.h"
#include "util/utf8.h"

namespace ckptdb::test {
namespace {

TEST(Text, TheEscapeOfFileNamesIsReversible) {
  EXPECT_EQ(escape_bytes("é\\x41\\n\n"), "é\\x41\\n\n");
  EXPECT_EQ(escape_bytes("a\xff\\xff"), "a\\xff\\x5cxff");
  const std::string alphabet = "\\x5cf\xff\xc3\xa9";
  for (std::size_t number = 0; number < 40'000; ++number) {
    std::string name;
    for (std::size_t rest = number; rest > 0; rest /= alphabet.size()) name += alphabet[rest % alphabet.size()];
    ASSERT_EQ(unescape_bytes(escape_bytes(name)), name);
    ASSERT_EQ(valid_utf8(escape_bytes(name)), escape_bytes(name));
  }
}

TEST(Text, NothingPrintableCanSteerATerminal) {
  EXPECT_EQ(printable("\x1b[0m\r\xc2\x9b\x7f权"), "\\x1b[0m\\x0d\\xc2\\x9b\\x7f权");
}

TEST(Text, TheQuickComparisonSeesADifferenceAtAnyPlace) {
  for (std::size_t size = 0; size < 40; ++size) {
    const std::string text(size, 'a');
    EXPECT_TRUE(is_same_text(text, std::string(text)));
    EXPECT_FALSE(is_same_text(text, text + 'a'));
    for (std::size_t at = 0; at < size; ++at) EXPECT_FALSE(is_same_text(text, std::string(text).replace(at, 1, "b")));
  }
}

TEST(Text, NaturalOrder) {
  const std::vector<std::string> sorted = {"", "2", "02", "10", "a", "a2b", "a10", "block_9", "block_10"};
  for (std::size_t i = 1; i < sorted.size(); ++i) EXPECT_TRUE(natural_less(sorted[i - 1], sorted[i])) << sorted[i];
}

TEST(Text, NumbersForPeople) {
  EXPECT_EQ(human_bytes(1023), "1023 B");
  EXPECT_EQ(human_bytes(1048575), "1.0 MiB");
  EXPECT_EQ(human_bytes(1'503'238'553), "1.4 GiB");
  EXPECT_EQ(human_count(21'077'008), "21.1 M");
  EXPECT_EQ(with_commas(-1234567), "-1,234,567");
}

}  // namespace
}  // namespace ckptdb::test
