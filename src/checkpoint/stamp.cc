#include "checkpoint/stamp.h"

#include <algorithm>

#include "model/frameworks.h"
#include "util/clock.h"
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

std::int64_t bytes_under(const storage::Directory& directory) {
  std::int64_t bytes = 0;
  for (const storage::Entry& file : directory.files()) bytes = saturating_plus(bytes, file.size);
  for (const auto& below : directory.subdirectories()) bytes = saturating_plus(bytes, bytes_under(*below));
  return bytes;
}

class DataFileHasher {
 public:
  explicit DataFileHasher(const formats::Format& format) : format_(format) {}

  void add_file(std::string_view directory, std::string_view name, const storage::Entry& file) {
    const std::string_view version = file.detail ? std::string_view(file.detail->version) : std::string_view();
    const Hash hash = hasher_.add(directory).add(name).add(file.size).add(file.modified_ns).add(version).finish();
    stamp_ += hash.low;
    // A new file may get the inode of a deleted one. Without a birth time, an exact modification time tells them apart,
    // and the change time is the last resort.
    const bool is_exact = file.modified_ns % kNanosecondsPerSecond != 0;
    const std::int64_t born_ns = file.born_ns != 0 || is_exact ? file.born_ns : file.changed_ns;
    id_ += hasher_.add(hash.high).add(file.inode).add(born_ns).finish().low;
    has_inodes_ &= file.inode != 0;
    modified_ns_ = std::max(modified_ns_, Amount(file.modified_ns));
  }

  void add_directory(const storage::Directory& directory, std::size_t top_length, bool is_data) {
    is_data = is_data || formats::is_item_data(format_, directory) || directory.has(model::kArrayOfChunks);
    const std::string_view path = std::string_view(directory.location()).substr(top_length);
    for (const storage::Entry& file : directory.files()) {
      if ((is_data && !looks_like_note(file.name)) || format_.is_own_file(file.name)) add_file(path, file.name, file);
    }
    for (const auto& below : directory.subdirectories()) add_directory(*below, top_length, is_data);
  }

  [[nodiscard]] model::DataFiles result() const {
    if (!modified_ns_) return {};
    return {static_cast<std::int64_t>(stamp_), has_inodes_ ? Amount(static_cast<std::int64_t>(id_)) : std::nullopt,
            modified_ns_};
  }

 private:
  // Chunks have names like `0.1`, `c.0`, `process_0` and hex digits, unlike `README` and `notes.txt`.
  static bool looks_like_note(std::string_view name) {
    const auto is_capital = [](char c) { return c >= 'A' && c <= 'Z'; };
    const auto is_letter = [&](char c) { return is_capital(c) || (c >= 'a' && c <= 'z'); };
    const std::size_t dot = name.rfind('.');
    return (!name.empty() && is_capital(name.front())) ||
           (dot != std::string_view::npos && std::ranges::any_of(name.substr(dot), is_letter));
  }

  const formats::Format& format_;
  Hasher hasher_;
  std::uint64_t stamp_ = 0;
  std::uint64_t id_ = 0;
  bool has_inodes_ = true;
  Amount modified_ns_;
};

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

std::int64_t file_bytes_of(const formats::ItemPlace& place) {
  std::int64_t bytes = place.file ? place.file->size() : bytes_under(*place.directory);
  for (const storage::File& part : place.parts) bytes = saturating_plus(bytes, part.size());
  return bytes;
}

model::DataFiles data_files_of(const formats::ItemPlace& place, const formats::Format& format) {
  DataFileHasher hasher(format);
  if (!place.file) {
    hasher.add_directory(*place.directory, place.location().size(), false);
    return hasher.result();
  }
  // The parts' names start with the item's, so their order stands in for them.
  hasher.add_file("", "", place.file->entry());
  for (std::size_t i = 0; i < place.parts.size(); ++i) hasher.add_file("", std::to_string(i), place.parts[i].entry());
  return hasher.result();
}

}  // namespace ckptdb::checkpoint
