#include "formats/file_window.h"

#include <algorithm>

namespace ckptdb::formats {

bool FileWindow::holds(const storage::File& file, std::int64_t offset) const {
  return open_ && &open_->entry() == &file.entry() && offset >= start_ && offset - start_ < std::ssize(bytes_.view());
}

Result<std::string_view> FileWindow::read(const storage::File& file, std::int64_t offset, std::int64_t length,
                                          Neighbourhood around) {
  if (check_.should_stop()) return fail(Cause::skipped, "The reading was stopped", file.location());
  if (!holds(file, offset)) {
    bytes_ = {};
    if (!open_ || &open_->entry() != &file.entry()) open_ = CKPTDB_TRY(file.kept_open());
    start_ = offset - around.start < check_.piece_bytes() ? around.start : offset;
    bytes_ = CKPTDB_TRY(open_->read(start_, std::min(check_.piece_bytes(), around.end - start_)));
  }
  const std::string_view piece = bytes_.view().substr(offset - start_, length);
  check_.count_bytes(std::ssize(piece));
  return piece;
}

}  // namespace ckptdb::formats
