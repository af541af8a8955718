#include "storage/mount_points.h"

#include <string_view>
#include <vector>

#include "util/text.h"

namespace ckptdb::storage {
namespace {

// The kernel writes a space, a tab, a newline or a backslash as a backslash and three octal digits.
std::string unescape_octal(std::string_view field) {
  std::string text;
  for (std::size_t i = 0; i < field.size(); ++i) {
    if (field[i] == '\\' && i + 3 < field.size()) {
      text += static_cast<char>((field[i + 1] - '0') * 64 + (field[i + 2] - '0') * 8 + (field[i + 3] - '0'));
      i += 3;
    } else {
      text += field[i];
    }
  }
  return text;
}

}  // namespace

MountPoints parse_mount_points(std::istream& mountinfo) {
  constexpr std::size_t kMountPointField = 4;
  MountPoints points;
  for (std::string line; std::getline(mountinfo, line);) {
    const std::vector<std::string_view> fields = split(line, ' ');
    if (fields.size() > kMountPointField) points.insert(unescape_octal(fields[kMountPointField]));
  }
  return points;
}

}  // namespace ckptdb::storage
