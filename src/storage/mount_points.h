#pragma once

#include <functional>
#include <istream>
#include <set>
#include <string>

namespace ckptdb::storage {

using MountPoints = std::set<std::string, std::less<>>;

// Takes the mount points from text in the format of /proc/self/mountinfo.
MountPoints parse_mount_points(std::istream& mountinfo);

}  // namespace ckptdb::storage
