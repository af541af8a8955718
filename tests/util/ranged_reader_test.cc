#include "util/ranged_reader.h"

#include <gmock/gmock.h>

#include <random>
#include <string>
#include <vector>

namespace ckptdb {
namespace {

class RangedReading : public testing::Test {
 protected:
  RangedReading() {
    for (std::size_t i = 0; i < content.size(); ++i) content[i] = static_cast<char>(i % 251);
  }

  using Range = std::pair<std::int64_t, std::int64_t>;
  std::string content = std::string(10'000, ' ');
  std::vector<Range> fetches;
  RangedReader reader{10'000,
                      [this](std::int64_t offset, std::int64_t length) {
                        fetches.emplace_back(offset, length);
                        return Buffer(std::string_view(content).substr(offset, length));
                      },
                      {100, 1000}};
};

TEST_F(RangedReading, HoldsTheHeadAndTheTail) {
  for (const std::int64_t offset : {0, 9990, 50, 9910, 10})
    EXPECT_EQ(reader.read(offset, 10), content.substr(offset, 10));
  EXPECT_THAT(fetches, testing::ElementsAre(Range{0, 100}, Range{9900, 100}));
}

TEST_F(RangedReading, FetchesNoByteTwiceWhenReadsFollowOneAnother) {
  for (std::int64_t offset = 0; offset < 1500; offset += 30)
    EXPECT_EQ(reader.read(offset, 30), content.substr(offset, 30));
  EXPECT_THAT(fetches, testing::ElementsAre(Range{0, 100}, Range{100, 1000}, Range{1100, 1000}));
}

TEST_F(RangedReading, FetchesNoMoreThanALongReadNeeds) {
  EXPECT_EQ(reader.read(0, 8), content.substr(0, 8));
  EXPECT_EQ(reader.read(8, 300), content.substr(8, 300));
  EXPECT_THAT(fetches, testing::ElementsAre(Range{0, 100}, Range{100, 208}));
}

TEST_F(RangedReading, GivesTheRightBytesInAnyOrder) {
  std::minstd_rand random(1);
  for (int i = 0; i < 2000; ++i) {
    const std::int64_t offset = random() % 10'001;
    const std::int64_t length = random() % 400;
    ASSERT_EQ(reader.up_to(offset, length), content.substr(offset, length)) << offset << " " << length;
  }
}

TEST_F(RangedReading, RefusesARangeOutsideTheFile) {
  EXPECT_EQ(reader.read(9999, 2).error().cause, Cause::truncated);
  EXPECT_EQ(reader.read(1, INT64_MAX).error().cause, Cause::truncated);
  EXPECT_EQ(reader.read(-1, 1).error().cause, Cause::corrupt);
  EXPECT_THAT(fetches, testing::IsEmpty());
}

}  // namespace
}  // namespace ckptdb
