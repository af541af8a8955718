#include "analysis/inspect/shapes.h"

#include <gtest/gtest.h>

#include "util/result.h"

namespace ckptdb::test {
namespace {

using analysis::KnownShape;
using analysis::ShapePattern;

TEST(ShapePattern, MatchesOneDimensionAtATime) {
  for (const char* typed :
       {"512x*", "512X64", "[512,64]", "(512, 64)", "512×6?", "...x64", "512x...", "512x...x64", "..."}) {
    EXPECT_TRUE(ShapePattern(typed).matches("[512,64]")) << typed;
  }
  for (const char* typed : {"512", "*", "512x*x*", "51x*", "...x512", "512x64x...x64", "scalar"}) {
    EXPECT_FALSE(ShapePattern(typed).matches("[512,64]")) << typed;
  }
  EXPECT_TRUE(ShapePattern("[]").matches("[]"));
  EXPECT_TRUE(ShapePattern("(512,)").matches("[512]"));
  EXPECT_FALSE(ShapePattern("*").matches("[]"));
}

TEST(ShapePattern, RejectsWhatIsNoShape) {
  for (const char* typed : {"", "512x", "x", "big", "-1x2", "...x1x..."})
    EXPECT_THROW(ShapePattern{typed}, Fatal) << typed;
}

TEST(KnownShape, DiffersOnlyWithProof) {
  const KnownShape whole{"[8,4]"};
  const auto piece = [](const char* shape) { return KnownShape{std::nullopt, shape}; };
  EXPECT_TRUE(whole.differs_from({"[4,8]"}));
  EXPECT_TRUE(whole.differs_from(piece("[8]")));
  EXPECT_TRUE(piece("[2,5]").differs_from(whole));
  EXPECT_TRUE(piece("[2]").differs_from(piece("[2,2]")));
  EXPECT_FALSE(whole.differs_from(piece("[2,4]")));
  EXPECT_FALSE(piece("[2,4]").differs_from(piece("[8,1]")));
  EXPECT_FALSE(whole.differs_from({}));
}

}  // namespace
}  // namespace ckptdb::test
