#include "db/lock.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/file.h>
#include <sys/stat.h>

#include <array>
#include <ctime>

#include "db/side_files.h"

namespace ckptdb::db {
namespace {

std::string describe_this_process() {
  std::array<char, 256> host{};
  ::gethostname(host.data(), host.size() - 1);
  const std::time_t now = std::time(nullptr);
  std::tm parts{};
  std::array<char, 64> since{};
  std::ignore = std::strftime(since.data(), since.size(), "%F %T %Z", ::localtime_r(&now, &parts));
  return fmt::format("process {} on {}, since {}", ::getpid(), host.data(), since.data());
}

std::string read_holder(const Descriptor& handle) {
  std::array<char, 512> text{};
  // The holder writes its PID just after it takes the lock, so the file may still be empty.
  for (int tries = 0; tries < 20; ++tries) {
    if (::pread(handle.get(), text.data(), text.size() - 1, 0) > 0) return text.data();
    ::usleep(5000);
  }
  return "another process";
}

// A holder removes the file when it is done, so the file that we locked may no longer be the one at this path.
bool is_still_at(const Descriptor& handle, const std::string& file) {
  struct stat held{};
  struct stat named{};
  return ::fstat(handle.get(), &held) == 0 && ::lstat(file.c_str(), &named) == 0 && held.st_ino == named.st_ino;
}

}  // namespace

Lock::Lock(const std::string& index_file) : file_(lock_file_of(index_file)) {
  constexpr int kFlags = O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK;
  for (int tries = 0; tries == 0 || !is_still_at(handle_, file_); ++tries) {
    handle_ = Descriptor(::open(file_.c_str(), O_RDWR | O_CREAT | kFlags, 0666));
    const std::string cause = errno_text();
    // Another user's lock file can still be locked through a read-only descriptor.
    if (!handle_ && errno == EACCES) handle_ = Descriptor(::open(file_.c_str(), O_RDONLY | kFlags));
    if (!handle_) throw Fatal(fmt::format("cannot write beside {}: {}", index_file, cause));
    const bool has_lock = ::flock(handle_.get(), LOCK_EX | LOCK_NB) == 0;
    if (!has_lock && errno != EWOULDBLOCK) {
      throw Fatal(
          fmt::format("cannot lock {}: {}. Keep the index on a file system that has locks", file_, errno_text()));
    }
    if (!has_lock || tries == 100) {
      throw Busy(fmt::format("{} is being updated by {}", index_file, read_holder(handle_)));
    }
  }
  // Writing the holder's PID is best effort.
  const std::string holder = describe_this_process();
  if (::ftruncate(handle_.get(), 0) == 0) std::ignore = ::pwrite(handle_.get(), holder.data(), holder.size(), 0);
}

Lock::~Lock() { ::unlink(file_.c_str()); }

}  // namespace ckptdb::db
