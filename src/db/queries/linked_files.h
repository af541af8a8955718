#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "db/sqlite.h"

namespace ckptdb::db {

// One name of a file that has others: a hard link or a symlink.
struct LinkedFile {
  std::string_view id;  // The same for all names of the file.
  std::int64_t disk_bytes;
  std::string_view target_directory;  // Empty for a hard link.
};

// Visits those in the checkpoints and folders at or under `location`, or in all if there is no location.
void for_each_linked_file(Connection& index, const std::optional<std::string>& location,
                          const std::function<void(const LinkedFile&)>& visit);

}  // namespace ckptdb::db
