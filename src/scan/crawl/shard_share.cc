#include "scan/crawl/shard_share.h"

#include "util/location.h"

namespace ckptdb::scan {

bool ShardShare::is_above_split(const storage::Directory& directory) const {
  return shard_ && directory.depth() < shard_->depth;
}

bool ShardShare::owns(const std::string& location) const {
  return !shard_ || shard_->owns(relative_to(location, root_));
}

void ShardShare::note_directory(const storage::Directory& directory, bool is_above_split, bool is_mount_point) {
  if (!shard_) return;
  if (is_above_split && is_mount_point) gaps_.add(&Gaps::shared_mount_points, directory.location());
  // Under the split, rows for files or the subdirectories' own notes show that a directory is not empty.
  if (is_above_split || (directory.files().empty() && directory.subdirectories().empty())) {
    gaps_.add(directory.was_listed_empty() ? &Gaps::empty : &Gaps::occupied, directory.location());
  }
}

void ShardShare::note_file_as_root(const std::string& location) {
  if (shard_) gaps_.add(&Gaps::occupied, location);
}

}  // namespace ckptdb::scan
