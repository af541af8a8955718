#include "storage/source.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <utility>

#include "storage/storage_classes.h"
#include "util/clock.h"
#include "util/human.h"
#include "util/lfs.h"
#include "util/limits.h"
#include "util/parallel/executor.h"
#include "util/text.h"

namespace ckptdb::storage {
namespace {

class ForwardingFile final : public OpenFile {
 public:
  ForwardingFile(Source& source, std::string location, const Entry& listed)
      : source_(source), location_(std::move(location)), listed_(listed) {}

  Result<> read(std::int64_t offset, std::span<char> out) override {
    return source_.read(location_, listed_, offset, out);
  }

 private:
  Source& source_;
  const std::string location_;
  const Entry& listed_;
};

}  // namespace

bool Entry::is_cold() const {
  if (!detail || size == 0) return false;
  return detail->archived || is_cold_class(detail->storage_class, size, modified_ns / kNanosecondsPerSecond);
}

Result<std::unique_ptr<OpenFile>> Source::open_file(const std::string& location, const Entry& listed) {
  return std::make_unique<ForwardingFile>(*this, location, listed);
}

Result<File> File::kept_open() const {
  File copy = *this;
  if (!open_) copy.open_ = CKPTDB_TRY(source_->open_file(location_, *entry_));
  return copy;
}

File File::member(std::string location, Entry entry, std::shared_ptr<OpenFile> open) const {
  auto own_entry = std::make_shared<const Entry>(std::move(entry));
  File inside(*source_, std::move(location), *own_entry);
  inside.open_ = std::move(open);
  inside.own_entry_ = std::move(own_entry);
  return inside;
}

Result<> File::read_into(std::int64_t offset, std::span<char> out) const {
  return open_ ? open_->read(offset, out) : source_->read(location_, *entry_, offset, out);
}

Result<Buffer> File::read(std::int64_t offset, std::int64_t length) const {
  if (length > size() - offset) CKPTDB_TRY(require_bytes(offset + length));
  Buffer bytes(static_cast<std::size_t>(length));
  if (length == 0) return bytes;
  CKPTDB_TRY(read_into(offset, bytes.span()));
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

void read_side_by_side(std::span<const File> files, const std::function<void(std::size_t)>& read) {
  if (std::ranges::none_of(files, [](const File& file) { return file.entry().is_in_archive(); }))
    return parallel::for_each(files.size(), read);
  for (std::size_t i = 0; i < files.size(); ++i) read(i);
}

}  // namespace ckptdb::storage
