#include "cli/options/arguments.h"

#include <gmock/gmock.h>

#include <stdexcept>

#include "cli/options/parser.h"

namespace ckptdb::cli {
namespace {

constexpr ListOperand kSampleFiles{"FILE", "Files"};
constexpr Flag kSampleFlag{"fast", "A flag", 'f', "no-fast"};
constexpr TextOption kSampleText{"title", "TEXT", "A text"};
constexpr ListOption kSampleList{"skip", "GLOB", "A list"};
constexpr NumberOption kSampleNumber{.name = "count", .value_name = "N", .help = "A number", .max = 9};
constexpr AgeOption kSampleAge{"within", "An age"};

Arguments parse_sample(std::vector<std::string> words) {
  const std::vector<Command> commands = {
      {.name = "sample",
       .operands = {kSampleFiles},
       .options = {kSampleFlag, kSampleText, kSampleList, kSampleNumber, kSampleAge}}};
  words.insert(words.begin(), "sample");
  return parse_command_line(commands, words).value().arguments;
}

TEST(TypedOptions, EachGivesAValueOfItsType) {
  const Arguments given =
      parse_sample({"a", "b", "-f", "--title=x", "--title=y", "--skip=p", "--skip=[q,r]", "--count=9", "--within=2h"});
  EXPECT_THAT(given.get(kSampleFiles), testing::ElementsAre("a", "b"));
  EXPECT_TRUE(given.get(kSampleFlag));
  EXPECT_EQ(given.get(kSampleText), "y");
  EXPECT_THAT(given.get(kSampleList), testing::ElementsAre("p", "[q,r]"));
  EXPECT_EQ(given.get(kSampleNumber), 9);
  EXPECT_EQ(given.get(kSampleAge), 7200);
}

TEST(TypedOptions, LeftOutDiffersFromTurnedOff) {
  EXPECT_EQ(parse_sample({"a"}).if_given(kSampleFlag), std::nullopt);
  EXPECT_EQ(parse_sample({"a"}).if_given(kSampleList), std::nullopt);
  EXPECT_EQ(parse_sample({"a", "--no-fast"}).if_given(kSampleFlag), false);
}

TEST(TypedOptions, ABadValueNamesItsOption) {
  const Arguments given = parse_sample({"a", "--count=10", "--within=2"});
  EXPECT_THAT([&] { return given.get(kSampleNumber); },
              testing::ThrowsMessage<Fatal>(testing::StrEq("--count '10': expected a whole number from 1 to 9")));
  EXPECT_THAT([&] { return given.get(kSampleAge); }, testing::ThrowsMessage<Fatal>(testing::HasSubstr("--within '2'")));
}

TEST(TypedOptions, ReadingOneThatTheCommandDoesNotListThrows) {
  constexpr Flag kUnlisted{"slow", "A flag that the command does not list"};
  EXPECT_THROW(std::ignore = parse_sample({"a"}).get(kUnlisted), std::logic_error);
}

}  // namespace
}  // namespace ckptdb::cli
