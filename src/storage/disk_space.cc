#include "storage/disk_space.h"

#include <sys/statvfs.h>

#include "util/location.h"

namespace ckptdb::storage {

Result<model::DiskSpace> disk_space_at(const std::string& location) {
  struct statvfs disk{};
  if (!is_url(location) && ::statvfs(location.c_str(), &disk) == 0) {
    const auto bytes = [&](fsblkcnt_t blocks) {
      return times(static_cast<std::int64_t>(blocks), static_cast<std::int64_t>(disk.f_frsize));
    };
    const Amount capacity = bytes(disk.f_blocks);
    const Amount free = bytes(disk.f_bavail);
    if (capacity > 0 && free >= 0) return model::DiskSpace{*capacity, *free};
  }
  return fail(Cause::unsupported, "The size of its file system is unknown", location);
}

}  // namespace ckptdb::storage
