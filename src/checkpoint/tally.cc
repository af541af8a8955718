#include "checkpoint/tally.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "util/location.h"
#include "util/utf8.h"

namespace ckptdb::checkpoint {
namespace {

constexpr std::int64_t kFilesPerHash = 64;

// The id leaves out the device, whose number differs between the machines that scan the shards of one file system.
std::string linked_file_line(const storage::Entry& file) {
  const std::string id = short_hex(Hasher().add(file.inode).add(file.size).add(file.modified_ns).finish());
  const std::string_view target = file.is_link() ? parent_of(file.detail->link_target) : "";
  return fmt::format("{}:{}:{} {} {}\n", id, file.size, file.is_link() ? 0 : file.hard_links, file.disk_bytes,
                     printable(target));
}

}  // namespace

void Tally::add(const storage::Entry& file) {
  count(file);
  sum_ += hasher_.finish();
}

void Tally::count(const storage::Entry& file) {
  ++files.count;
  files.bytes = saturating_plus(files.bytes, file.bytes_on_storage());
  files.disk_bytes = saturating_plus(files.disk_bytes, file.disk_bytes);
  if (file.hard_links > 1 || file.is_link()) {
    files.linked += linked_file_line(file);
    hasher_.add("linked");
  }
  has_read_only |= file.is_read_only && !file.is_link();
  newest_modified_ns = std::max(newest_modified_ns, file.modified_ns);
  newest_changed_ns = std::max(newest_changed_ns, file.changed_ns);
  hasher_.add(file.name).add(file.size).add(file.modified_ns).add(file.changed_ns).add(file.owner);
  if (const storage::Detail* detail = file.detail.get()) {
    hasher_.add(detail->link_target).add(detail->version).add(detail->storage_class).add(detail->archived ? 1 : 0);
    lists_archived |= detail->archived;
    if (!detail->storage_class.empty()) {
      std::int64_t& bytes = bytes_by_class_[detail->storage_class];
      bytes = saturating_plus(bytes, file.bytes_on_storage());
    }
  }
}

void Tally::add(const storage::Directory& directory, const Layout& layout) {
  // One link into each other directory is enough to show that this directory depends on that one.
  std::set<std::string_view> linked_directories;
  const auto add_link = [&](const storage::Entry& link) {
    const std::string& target = link.detail->link_target;
    if (link.kind == storage::Kind::directory || layout.may_be_item_file(target, formats::Likelihood::possible) ||
        linked_directories.insert(parent_of(target)).second) {
      links.push_back({child_of(directory.location(), link.name), target});
    }
  };

  newest_changed_ns = std::max(newest_changed_ns, directory.changed_ns());
  for (const storage::Entry& file : directory.files()) {
    count(file);
    // The hasher holds its fields until it finishes, and a directory may have a million files.
    if (files.count % kFilesPerHash == 0) sum_ = hasher_.add(sum_).finish();
    if (file.is_link()) add_link(file);
  }
  for (const auto& [why, entry] : directory.skipped()) {
    hasher_.add(entry.name).add(static_cast<std::uint64_t>(why)).add(entry.is_link() ? entry.detail->link_target : "");
    if (entry.is_link() && !entry.is_in_archive() && why != storage::Skipped::Why::excluded) add_link(entry);
  }
  if (directory.is_read_only()) {
    has_read_only = true;
    hasher_.add("read-only");
  }
  // Chaining ties the files so far to their directory, so that moving a file changes the fingerprint.
  sum_ = hasher_.add(sum_).add(directory.location()).add(directory.owner()).finish();
}

std::optional<std::string> Tally::storage_class() const {
  const auto most = std::max_element(bytes_by_class_.begin(), bytes_by_class_.end(),
                                     [](const auto& a, const auto& b) { return a.second < b.second; });
  return most != bytes_by_class_.end() ? std::optional(most->first) : std::nullopt;
}

void Tally::add_item(std::string_view location, const formats::Question& format) {
  sum_ += hasher_.add(location).add(format.id).add(format.version).finish();
}

}  // namespace ckptdb::checkpoint
