#include "storage/open_directories.h"

#include <fcntl.h>
#include <sys/resource.h>

#include <climits>
#include <utility>

namespace ckptdb::storage {
namespace {

constexpr std::size_t kMostKept = 8;

thread_local OpenDirectories* innermost = nullptr;

// The kernel gives out the lowest free number, so a high one shows that descriptors are running short.
bool can_spare(const Descriptor& descriptor) {
  static const rlim_t limit = [] {
    rlimit files{};
    return ::getrlimit(RLIMIT_NOFILE, &files) == 0 ? files.rlim_cur : 0;
  }();
  return static_cast<rlim_t>(descriptor.get()) < limit / 4;
}

}  // namespace

OpenDirectories::OpenDirectories() : outer_(std::exchange(innermost, this)) {}

OpenDirectories::~OpenDirectories() { innermost = outer_; }

OpenDirectories::Start OpenDirectories::start_for(const std::string& location) {
  // A path that is too long for other programs is refused here too.
  if (innermost == nullptr || location.size() >= PATH_MAX) return {AT_FDCWD, location.c_str()};
  // A directory is listed after those above it, so the last match is the nearest.
  for (auto kept = innermost->kept_.rbegin(); kept != innermost->kept_.rend(); ++kept) {
    const std::size_t length = kept->location.size();
    if (location.size() > length && location[length] == '/' && location.starts_with(kept->location)) {
      return {kept->directory.get(), &location[length + 1]};
    }
  }
  return {AT_FDCWD, location.c_str()};
}

void OpenDirectories::keep(const std::string& location, Descriptor directory) {
  if (innermost == nullptr || !can_spare(directory)) return;
  std::vector<Kept>& kept = innermost->kept_;
  kept.reserve(kMostKept);
  if (kept.size() == kMostKept) kept.pop_back();
  kept.push_back({location, std::move(directory)});
}

void OpenDirectories::forget() {
  if (innermost != nullptr) innermost->kept_.clear();
}

}  // namespace ckptdb::storage
