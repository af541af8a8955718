#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "util/result.h"

namespace ckptdb::storage {

enum class Kind : std::uint8_t {
  file,
  directory,
  special,      // A FIFO, socket or device. Never opened.
  broken_link,  // Dangling, or a loop.
};

// The rarer facts about an entry, kept apart so that a directory of a million files stays small.
struct Detail {
  std::string link_target;    // For a symlink: absolute, with no symlink in it. The entry describes the target.
  std::string version;        // An object's ETag or generation. Reads are pinned to it.
  std::string storage_class;  // An object's, as the service spells it.
  bool archived = false;      // The object cannot be read until it is restored.
};

constexpr std::uint32_t kNoOwner = UINT32_MAX;

// Of a directory, only the name and kind (and a symlink's target) are filled in.
struct Entry {
  std::string name;
  Kind kind = Kind::file;
  std::uint16_t hard_links = 1;  // Saturates.
  std::uint32_t owner = kNoOwner;
  std::int64_t size = 0;
  std::int64_t disk_bytes = 0;
  std::int64_t modified_ns = 0;
  std::int64_t changed_ns = 0;  // The inode's change time; 0 in a bucket.
  std::uint64_t inode = 0;
  std::unique_ptr<Detail> detail;

  [[nodiscard]] bool is_link() const { return detail && !detail->link_target.empty(); }
};

struct Listing {
  std::vector<Entry> entries;  // Sorted by name, as bytes. In a bucket, a file and a directory may share a name.
  std::uint32_t owner = kNoOwner;
  std::uint64_t device = 0;
  std::int64_t changed_ns = 0;  // When an entry last came or went; 0 in a bucket.
  bool is_mount_point = false;  // Where the system says so. A change of device proves it too.
};

// Requests made so far to a store that charges for them.
struct Requests {
  std::int64_t lists = 0;
  std::int64_t gets = 0;
};

// Read-only storage, addressed by location (util/location.h). Any thread may call any method at any time.
// Errors name the location. Cause::missing is a claim that nothing is there, so it never stands for "could not tell".
class Source {
 public:
  virtual ~Source() = default;

  // All the entries of a directory, or an error: never a part of them.
  virtual Result<Listing> list(const std::string& directory) = 0;

  // What is at a location now.
  virtual Result<Entry> stat(const std::string& location) = 0;

  // Fills all of `out` from `offset` on. `listed` is the file's entry: if the file is no longer that one, or is too
  // short, the error is Cause::changed.
  virtual Result<> read(const std::string& location, const Entry& listed, std::int64_t offset, std::span<char> out) = 0;

  // Says that all the directories under this one are about to be listed. A store that lists flat may then answer
  // list() for them from one sweep, for as long as the returned handle lives. It may pass over what is under the
  // directories that `skips` is true of, and may ask that on any thread until the handle is gone.
  using Skips = std::function<bool(const std::string& directory)>;
  [[nodiscard]] virtual std::shared_ptr<void> expect_walk(const std::string& /*directory*/,
                                                          const Skips& /*skips*/ = {}) {
    return nullptr;
  }

  // As list(), but never from an earlier sweep.
  virtual Result<Listing> list_again(const std::string& directory) { return list(directory); }

  // Whether calls under this location wait on a network, so that many should be in flight.
  virtual bool is_remote(const std::string& location) = 0;

  [[nodiscard]] virtual std::optional<Requests> requests() const { return std::nullopt; }
};

struct SourceOptions {
  bool follow_symlinks = false;  // Let paths lead through symlinks.
  bool anonymous = false;        // Send no credentials.
  unsigned jobs = 0;             // The most requests that a sweep may have in flight; 0 for the store's own choice.
};

}  // namespace ckptdb::storage
