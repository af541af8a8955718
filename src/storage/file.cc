#include "storage/file.h"

#include <fmt/format.h>

#include "util/human.h"
#include "util/lfs.h"

namespace ckptdb::storage {

Result<File> File::kept_open() const {
  File copy = *this;
  if (!open_) copy.open_ = CKPTDB_TRY(source_->open_file(location_, *entry_));
  return copy;
}

Result<Buffer> File::read(std::int64_t offset, std::int64_t length) const {
  if (length > size() - offset) CKPTDB_TRY(require_bytes(offset + length));
  Buffer bytes(static_cast<std::size_t>(length));
  if (length == 0) return bytes;
  CKPTDB_TRY(open_ ? open_->read(offset, bytes.span()) : source_->read(location_, *entry_, offset, bytes.span()));
  return bytes;
}

Result<Buffer> File::read_all(std::size_t limit_bytes) const {
  const auto limit = static_cast<std::int64_t>(limit_bytes);
  if (size() > limit) {
    return fail(Cause::limit,
                fmt::format("The file is {}, over the limit of {}", human_bytes(size()), human_bytes(limit)),
                location_);
  }
  Buffer bytes = CKPTDB_TRY(read(0, size()));
  if (is_lfs_pointer(bytes.view())) return fail_as_lfs_pointer(location_);
  return bytes;
}

Result<> File::require_bytes(std::uint64_t end) const {
  if (has_lfs_pointer_size(size())) CKPTDB_TRY(read_all(size()));
  if (end <= static_cast<std::uint64_t>(size())) return {};
  return fail(Cause::truncated, fmt::format("The file has {} bytes, but the checkpoint refers to {}", size(), end),
              location_);
}

}  // namespace ckptdb::storage
