#include "mocks/browse.h"

#include "util/location.h"
#include "util/text.h"

namespace ckptdb::test {

std::string describe(const Error& error) {
  static const std::map<Cause, std::string> names = {
      {Cause::missing, "missing"},   {Cause::denied, "denied"}, {Cause::io, "io"},
      {Cause::changed, "changed"},   {Cause::limit, "limit"},   {Cause::unsupported, "unsupported"},
      {Cause::archived, "archived"},
  };
  return (names.contains(error.cause) ? names.at(error.cause) : "other") + ": " + error.message;
}

std::string names_in(const Result<storage::Listing>& listing) {
  if (!listing) return describe(listing.error());
  std::vector<std::string> names;
  for (const storage::Entry& entry : listing->entries) {
    names.push_back(entry.name + (entry.kind == storage::Kind::directory ? "/" : ""));
  }
  return joined(names, " ");
}

std::map<std::string, std::int64_t> files_under(storage::Source& source, const std::string& directory) {
  std::map<std::string, std::int64_t> sizes;
  for (std::vector<std::string> waiting = {directory}; !waiting.empty();) {
    const std::string next = waiting.back();
    waiting.pop_back();
    const Result<storage::Listing> listing = source.list(next);
    if (!listing) throw std::runtime_error(next + ": " + describe(listing.error()));
    for (const storage::Entry& entry : listing->entries) {
      const std::string location = child_of(next, entry.name);
      if (entry.kind == storage::Kind::directory) {
        waiting.push_back(location);
      } else {
        sizes[std::string(relative_to(location, directory))] += entry.size;
      }
    }
  }
  return sizes;
}

storage::Entry entry_of(storage::Source& source, const std::string& location) {
  Result<storage::Entry> entry = source.stat(location);
  if (!entry) throw std::runtime_error(location + ": " + describe(entry.error()));
  return *std::move(entry);
}

std::string read_bytes(storage::Source& source, const std::string& location, const storage::Entry& listed,
                       std::int64_t offset, std::size_t length) {
  std::string bytes(length, '?');
  const Result<> result = source.read(location, listed, offset, bytes);
  return result ? bytes : describe(result.error());
}

std::string read_whole(storage::Source& source, const std::string& location) {
  const Result<storage::Entry> entry = source.stat(location);
  return entry ? read_bytes(source, location, *entry, 0, entry->size) : describe(entry.error());
}

}  // namespace ckptdb::test
