#include "storage/open_directories.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <gtest/gtest.h>

#include "storage/local.h"
#include "support/files.h"

namespace ckptdb::test {
namespace {

class KeptDirectories : public testing::Test {
 protected:
  KeptDirectories() { write_file(scratch / "step/item/data", "weights"); }

  static std::ptrdiff_t open_descriptors() { return std::distance(fs::directory_iterator("/proc/self/fd"), {}); }

  TempDir scratch;
  const std::unique_ptr<storage::Source> source = storage::open_local({});
};

TEST_F(KeptDirectories, AreWhereALookUpStarts) {
  const storage::OpenDirectories kept;
  ASSERT_TRUE(source->list(scratch / "step"));
  const std::string file = scratch / "step/item/data";
  EXPECT_STREQ(storage::OpenDirectories::start_for(file).path, "item/data");
  EXPECT_EQ(storage::OpenDirectories::start_for(scratch / "step_2/item").directory, AT_FDCWD);
}

TEST_F(KeptDirectories, LeadThroughNoSymlink) {
  const storage::OpenDirectories kept;
  ASSERT_TRUE(source->list(scratch / "step"));
  fs::rename(scratch / "step/item", scratch / "elsewhere");
  fs::create_symlink(scratch / "elsewhere", scratch / "step/item");
  EXPECT_EQ(source->list(scratch / "step/item").error().cause, Cause::changed);
}

TEST_F(KeptDirectories, ShowAMoveOnceTheyAreForgotten) {
  const storage::OpenDirectories kept;
  ASSERT_TRUE(source->list(scratch / "step"));
  fs::rename(scratch / "step", scratch / "moved");
  storage::OpenDirectories::forget();
  EXPECT_EQ(source->list(scratch / "step/item").error().cause, Cause::missing);
}

TEST_F(KeptDirectories, AreFewAndAreClosedAfterwards) {
  const std::ptrdiff_t before = open_descriptors();
  {
    const storage::OpenDirectories kept;
    for (int number = 0; number < 100; ++number) {
      fs::create_directory(scratch / fmt::format("step/{}", number));
      ASSERT_TRUE(source->list(scratch / fmt::format("step/{}", number)));
    }
    EXPECT_LE(open_descriptors(), before + 8);
  }
  EXPECT_EQ(open_descriptors(), before);
}

}  // namespace
}  // namespace ckptdb::test
