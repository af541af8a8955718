#include "storage/bucket/keys.h"

#include <algorithm>
#include <tuple>

#include "util/text.h"

namespace ckptdb::bucket {
namespace {

bool can_name_directory(std::string_view name) { return !is_one_of(name, {"", ".", ".."}) && !contains(name, "/"); }

}  // namespace

std::string key_past(std::string_view prefix) {
  std::string past(prefix);
  past.back() = '/' + 1;
  return past;
}

std::string_view subdirectory_of(std::string_view key, std::string_view prefix) {
  const std::size_t slash = key.find('/', prefix.size());
  if (slash == std::string_view::npos || !can_name_directory(key.substr(prefix.size(), slash - prefix.size()))) {
    return {};
  }
  return key.substr(0, slash + 1);
}

storage::Entry file_entry(std::string_view name, const Object& object) {
  return {.name = std::string(name),
          .size = object.size,
          .disk_bytes = object.size,
          .modified_ns = object.modified_ns,
          .detail = std::make_unique<storage::Detail>(storage::Detail{
              .version = object.version, .storage_class = object.storage_class, .archived = object.archived})};
}

void ListingBuilder::add(const Object& object) {
  exists_ = true;
  const std::string_view name = std::string_view(object.key).substr(prefix_.size());
  if (!subdirectory_of(object.key, prefix_).empty()) {
    add_directory(name.substr(0, name.find('/')));
  } else if (name.ends_with(kFolderSuffix)) {
    add_directory(name.substr(0, name.size() - kFolderSuffix.size()));
  } else if (!name.empty() && !name.ends_with('/')) {
    listing_.entries.push_back(file_entry(name, object));
  }
}

void ListingBuilder::add_directory(std::string_view name) {
  if (!can_name_directory(name)) return;
  listing_.entries.push_back({.name = std::string(name), .kind = storage::Kind::directory});
}

storage::Listing ListingBuilder::finish() {
  std::vector<storage::Entry>& entries = listing_.entries;
  const auto identity = [](const storage::Entry& entry) { return std::tie(entry.name, entry.kind); };
  std::sort(entries.begin(), entries.end(), [&](const auto& a, const auto& b) { return identity(a) < identity(b); });
  const auto is_repeat = [&](const auto& a, const auto& b) { return identity(a) == identity(b); };
  entries.erase(std::unique(entries.begin(), entries.end(), is_repeat), entries.end());
  return std::move(listing_);
}

}  // namespace ckptdb::bucket
