#include "util/words.h"

#include <gtest/gtest.h>

#include <set>

#include "support/files.h"
#include "util/text.h"

namespace ckptdb {
namespace {

std::optional<std::string_view> match_without_filter(const Names& names, std::string_view name) {
  for (const std::string_view pattern : names.list()) {
    const bool is_exception = pattern.starts_with('!');
    if (const auto found = match_pattern(pattern.substr(is_exception ? 1 : 0), name))
      return is_exception ? std::nullopt : found;
  }
  return std::nullopt;
}

// The tables cannot be enumerated, so their lists are taken from the source.
std::set<std::string> lists_in_tables() {
  std::set<std::string> lists;
  for (const char* file : {"words.h", "frameworks.h", "frameworks.cc"}) {
    const std::string source = test::read_file(test::fs::path(CKPTDB_SOURCE_DIR) / "src/model" / file);
    for (const std::string_view line : split(source, '\n')) {
      if (trimmed(line).starts_with("//") || line.starts_with('#')) continue;
      for (std::size_t open = line.find('"'); open != std::string_view::npos;) {
        const std::size_t close = line.find('"', open + 1);
        if (close == std::string_view::npos) break;
        if (close > open + 1) lists.emplace(trimmed(line.substr(open + 1, close - open - 1)));
        open = line.find('"', close + 1);
      }
    }
  }
  return lists;
}

// Names that fit a pattern, and some that nearly do.
std::vector<std::string> names_like(std::string_view pattern) {
  std::vector<std::string> names;
  for (const std::string_view any : {"", "z", "9\xff"}) {
    std::string name;
    for (const char c : pattern) {
      if (c == '*') name += any;
      if (c == '#' || c == '%') name += any.empty() ? '0' : '9';
      if (!contains("*#%()!", std::string_view(&c, 1))) name += c;
    }
    if (!name.empty()) names.insert(names.end(), {name, name + "s", "_" + name});
  }
  return names;
}

TEST(Names, MatchWholeWordsOnly) {
  constexpr Names kNames = "step globalstep a";
  for (const char* name : {"step", "globalstep", "a"}) EXPECT_TRUE(kNames.has(name)) << name;
  for (const char* name : {"", "ste", "tep", "global", "step globalstep", "Step"})
    EXPECT_FALSE(kNames.has(name)) << name;
  EXPECT_TRUE(kNames.has_word_of("myStep_3"));
}

TEST(Names, PatternsGiveThePartInParentheses) {
  EXPECT_EQ(match_pattern("*.bv-(#)-tmp", "a.bv-1.bv-0200-tmp"), "0200");
  EXPECT_EQ(match_pattern("(*).tmp*", "a.tmp.tmp-7"), "a");
  EXPECT_EQ(match_pattern("*rank(#)", "rank1_rank23"), "23");
  EXPECT_EQ(match_pattern("optimizer_%", "optimizer_1"), "optimizer_1");
  for (const char* name : {"optimizer_", "optimizer_12", "optimizer_%", "optimizer_1 "})
    EXPECT_FALSE(match_pattern("optimizer_%", name)) << name;
  EXPECT_FALSE(match_pattern("step-#", "step-#"));
}

TEST(Names, AnEarlierPatternCanExclude) {
  constexpr Names kNames = "!training_args.bin *.bin";
  EXPECT_TRUE(kNames.has("model.bin"));
  EXPECT_FALSE(kNames.has("training_args.bin"));
}

TEST(Names, TheFilterRejectsNothingThatAPatternMatches) {
  std::set<std::string> lists = lists_in_tables();
  ASSERT_GT(lists.size(), 200U);
  lists.insert({"(#)_a b_(%)", "(*)a a(*) (b)", "* a", "!a* !*b *c*", "% word"});
  for (const std::string& list : lists) {
    const Names names(list.c_str());
    for (const std::string_view pattern : names.list()) {
      for (const std::string& name : names_like(pattern))
        ASSERT_EQ(names.match(name), match_without_filter(names, name)) << name << " in " << list;
    }
  }
}

}  // namespace
}  // namespace ckptdb
