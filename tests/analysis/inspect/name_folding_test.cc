#include "analysis/inspect/name_folding.h"

#include <fmt/format.h>
#include <gmock/gmock.h>

#include <array>
#include <cstdio>
#include <random>
#include <set>

#include "util/text.h"

namespace ckptdb::test {
namespace {

std::string folded_text(const std::vector<std::string_view>& names) {
  std::vector<std::string> texts;
  for (const analysis::FoldedName& name : analysis::fold_names(names)) texts.push_back(name.text);
  return joined(texts, " ");
}

TEST(FoldNames, WritesRangesStridesAndLists) {
  EXPECT_EQ(folded_text({"b_10", "b_9", "b_8", "a", "c7"}), "a b_{8..10} c7");
  EXPECT_EQ(folded_text({"norm1", "norm2"}), "norm{1,2}");
  EXPECT_EQ(folded_text({"0", "2", "4", "6"}), "{0..6..2}");
  EXPECT_EQ(folded_text({"l08", "l09", "l10"}), "l{08..10}");
  EXPECT_EQ(folded_text({"0", "1", "2", "3", "5", "6"}), "{{0..3},5,6}");
  EXPECT_EQ(folded_text({"s0/b0", "s0/b1", "s1/b0", "s1/b1", "s2/b0"}), "s{0,1}/b{0,1} s2/b0");
}

TEST(FoldNames, LosesNothingOdd) {
  EXPECT_EQ(folded_text({}), "");
  EXPECT_EQ(folded_text({"a1", "a1", "", ""}), "  a1 a1");
  EXPECT_EQ(folded_text({"99999999999999999999", "1", "2"}), "{1,2,99999999999999999999}");
}

TEST(FoldNames, BashExpandsTheResultToTheSameNames) {
  std::mt19937 random(1);
  std::multiset<std::string> names;
  for (int family = 0; family < 60; ++family) {
    std::set<std::string> some;
    const std::string stem(1 + family, 'x');
    for (unsigned left = random() % 40; left > 0; --left) {
      const unsigned width = family % 3 == 0 ? 1 + random() % 2 : family % 3;
      some.insert(fmt::format("{}{}/b{:0{}}", stem, random() % 2, random() % 12, width));
    }
    names.insert(some.begin(), some.end());
  }
  const std::string command = "bash -c 'echo " + folded_text({names.begin(), names.end()}) + "'";
  FILE* shell = ::popen(command.c_str(), "r");
  ASSERT_NE(shell, nullptr);
  std::multiset<std::string> expanded;
  for (std::array<char, 128> word{}; std::fscanf(shell, "%127s", word.data()) == 1;) expanded.emplace(word.data());
  EXPECT_EQ(::pclose(shell), 0);
  EXPECT_EQ(expanded, names);
}

}  // namespace
}  // namespace ckptdb::test
