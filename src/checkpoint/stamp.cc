#include "checkpoint/stamp.h"

#include "util/hash.h"

namespace ckptdb::checkpoint {
namespace {

void stamp_file(const storage::Entry& file, Hasher& hasher) {
  constexpr std::string_view kNoVersion;
  hasher.add(file.name)
      .add(file.size)
      .add(file.modified_ns)
      .add(file.detail ? std::string_view(file.detail->version) : kNoVersion);
}

// Directories with no files leave no trace.
Hash stamp_directory(const storage::Directory& directory, std::size_t top_length, Hasher& hasher) {
  Hash sum;
  if (!directory.files().empty()) {
    hasher.add(std::string_view(directory.location()).substr(top_length));
    for (const storage::Entry& file : directory.files()) stamp_file(file, hasher);
    sum = hasher.finish();
  }
  for (const auto& below : directory.subdirectories()) sum += stamp_directory(*below, top_length, hasher);
  return sum;
}

}  // namespace

std::int64_t stamp_of(const formats::ItemPlace& place) {
  Hasher hasher;
  if (!place.file)
    return static_cast<std::int64_t>(stamp_directory(*place.directory, place.location().size(), hasher).low);
  stamp_file(place.file->entry(), hasher);
  Hash sum = hasher.finish();
  for (const storage::File& part : place.parts) {
    stamp_file(part.entry(), hasher);
    sum += hasher.finish();
  }
  return static_cast<std::int64_t>(sum.low);
}

}  // namespace ckptdb::checkpoint
