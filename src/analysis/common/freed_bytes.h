#pragma once

#include <cstdint>
#include <string>
#include <unordered_map>

#include "db/queries/files.h"

namespace ckptdb::analysis {

// One name of a file that has several.
struct HardLink {
  std::string file;  // The same for all its names.
  std::int64_t names;
  std::int64_t bytes;
};

// Follows the deletion of hard links. A file is freed when its last name goes.
class FreedBytes {
 public:
  std::int64_t by_deleting(const HardLink& link) { return ++deleted_names_[link.file] == link.names ? link.bytes : 0; }

  // For the indexed checkpoint or folder at `location`, whose files have `file_bytes` in all.
  std::int64_t by_deleting(db::Connection& index, std::string_view location, std::int64_t file_bytes) {
    db::for_each_linked_file_of(index, location, [&](const db::LinkedFile& file) {
      if (file.names > 0) file_bytes += by_deleting({std::string(file.id), file.names, file.bytes});
      file_bytes -= file.bytes;
    });
    return file_bytes;
  }

 private:
  std::unordered_map<std::string, std::int64_t> deleted_names_;
};

}  // namespace ckptdb::analysis
