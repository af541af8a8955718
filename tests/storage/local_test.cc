#include "storage/local.h"

#include <fcntl.h>
#include <gtest/gtest.h>
#include <sys/syscall.h>

#include <csignal>
#include <sstream>

#include "storage/mount_points.h"
#include "support/failing_calls.h"
#include "support/files.h"
#include "util/clock.h"
#include "util/descriptor.h"

namespace ckptdb::test {
namespace {

class LocalDisk : public testing::Test {
 protected:
  LocalDisk() { write_file(file, "weights"); }

  Result<> read_file_start() {
    std::string bytes(4, ' ');
    return source->read(file, *source->stat(file), 0, bytes);
  }

  TempDir scratch;
  const std::string file = scratch / "step/data";
  const std::unique_ptr<storage::Source> source = storage::open_local({});
};

TEST_F(LocalDisk, ListsAndKnowsMountPointsWithoutStatx) {
  const storage::Listing usual = *source->list(scratch / "step");
  const auto list = [&] {
    const Result<storage::Listing> listing = source->list(scratch / "step");
    ASSERT_TRUE(listing) << listing.error().message;
    EXPECT_EQ(std::tuple(listing->owner, listing->device, listing->changed_ns, listing->is_mount_point),
              std::tuple(usual.owner, usual.device, usual.changed_ns, false));
    EXPECT_TRUE(source->list("/proc")->is_mount_point);
  };
  if (!with_failing_call(SYS_statx, EPERM, list)) GTEST_SKIP() << "There are no seccomp filters.";
}

TEST(MountPoints, AreUnescaped) {
  std::istringstream mountinfo(
      "22 1 8:1 / / rw - ext4 /dev/sda1 rw\n"
      "36 22 8:1 /keep /data/my\\040run/100/export\\134 rw,noatime shared:1 - ext4 /dev/sda1 rw\n");
  EXPECT_EQ(storage::parse_mount_points(mountinfo), (storage::MountPoints{"/", "/data/my run/100/export\\"}));
}

TEST_F(LocalDisk, AStaleFileIsLookedAtAgain) {
  const auto read = [&] { EXPECT_EQ(read_file_start().error().cause, Cause::changed); };
  if (!with_failing_call(SYS_pread64, ESTALE, read)) GTEST_SKIP() << "There are no seccomp filters.";
}

TEST_F(LocalDisk, AMountThatStaysStaleIsNotTakenForDeleted) {
  const auto list = [&] { EXPECT_EQ(source->list(scratch / "step").error().cause, Cause::io); };
  if (!with_failing_call(SYS_getdents64, ESTALE, list)) GTEST_SKIP() << "There are no seccomp filters.";
}

TEST_F(LocalDisk, WaitsForALeaseToBeGivenUp) {
  struct LeaseHolder final : Clock {
    void sleep_nanoseconds(std::int64_t /*duration*/) override { handle = Descriptor(); }
    Descriptor handle;
  } holder;
  holder.handle = Descriptor(::open(file.c_str(), O_RDWR | O_CLOEXEC));
  ::fcntl(holder.handle.get(), F_SETSIG, SIGURG);  // It is ignored by default, unlike SIGIO.
  if (::fcntl(holder.handle.get(), F_SETLEASE, F_WRLCK) != 0) GTEST_SKIP() << "This file system has no leases.";
  Clock& real = replace_clock(holder);
  EXPECT_TRUE(read_file_start());
  replace_clock(real);
  EXPECT_FALSE(holder.handle);
}

}  // namespace
}  // namespace ckptdb::test
