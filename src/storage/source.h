#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "util/buffer.h"
#include "util/hash.h"
#include "util/result.h"

namespace ckptdb::storage {

enum class Kind : std::uint8_t {
  file,
  directory,
  special,      // A FIFO, socket or device. Never opened.
  broken_link,  // Dangling, or a loop.
};

// The tar or zip that a file or directory lies directly in.
struct ArchiveFacts {
  std::string location;
  std::string outermost;  // The archive that lies on storage itself.
  int nesting = 0;        // How many archives lie around this one.
  Hash identity;          // It changes whenever the archive does.
  bool is_streamed = false;

  std::optional<Error> fault;  // It is cut short, corrupt or past a limit, so it may have more members.
  std::string fault_struck;    // The last member before the fault.
  bool is_spoiled = false;     // The fault is a checksum that covers every member.

  std::shared_ptr<std::atomic<bool>> has_met_fault;  // Whether storage has failed a read of the outermost archive.
  std::shared_ptr<const void> contents;              // It keeps the headers in memory.
};

// How a file in an archive is read, cheapest first.
enum class Packing : std::uint8_t {
  none,
  deflated,  // It is quickest in order.
  streamed,  // It lies in a compressed tar, so see archive::Turn.
};

// The rarer facts about an entry, kept apart so that a directory of a million files stays small.
struct Detail {
  std::string link_target;    // For a symlink: absolute, with no symlink in it. The entry describes the target.
  std::string version;        // An object's ETag or generation. Reads are pinned to it.
  std::string storage_class;  // An object's, as the service spells it.
  bool archived = false;      // The object is in cold storage, and has no restored copy.

  std::shared_ptr<const ArchiveFacts> archive{};  // Null outside archives. The next three are for a member.
  std::int64_t bytes_in_archive = 0;              // Its share of the outermost archive's length.
  std::int64_t position = 0;                      // Where it starts in the outermost archive's own order.
  Packing packing = Packing::none;
};

constexpr std::uint32_t kNoOwner = UINT32_MAX;

// For a directory, only the name and kind (and a symlink's target) are filled in.
struct Entry {
  std::string name;
  Kind kind = Kind::file;
  bool may_grow = false;         // Set for a log, so that bytes appended since the listing do not count as a change.
  bool is_read_only = false;     // Its owner may not write to it.
  std::uint16_t hard_links = 1;  // Saturates.
  std::uint32_t owner = kNoOwner;
  std::int64_t size = 0;
  std::int64_t disk_bytes = 0;
  std::int64_t modified_ns = 0;
  std::int64_t changed_ns = 0;  // The inode's change time; 0 in a bucket.
  std::uint64_t inode = 0;
  std::int64_t born_ns = 0;  // When the inode was made; 0 if the storage does not say.
  std::unique_ptr<Detail> detail;

  [[nodiscard]] bool is_link() const { return detail && !detail->link_target.empty(); }
  [[nodiscard]] bool is_in_archive() const { return detail && detail->archive; }
  [[nodiscard]] Packing packing() const { return detail ? detail->packing : Packing::none; }

  // These add up to what storage holds, whereas the sizes of compressed members do not.
  [[nodiscard]] std::int64_t bytes_on_storage() const { return is_in_archive() ? detail->bytes_in_archive : size; }

  // Whether reading costs a retrieval fee, may move the object to a costlier tier, or needs a restore first.
  [[nodiscard]] bool is_cold() const;
};

struct Listing {
  std::vector<Entry> entries;  // Sorted by name, as bytes. In a bucket, a file and a directory may share a name.
  std::uint32_t owner = kNoOwner;
  std::uint64_t device = 0;
  std::int64_t changed_ns = 0;  // When an entry last came or went; 0 in a bucket.
  bool is_mount_point = false;  // Not every system reports this. A change of device also shows a mount point.
  bool is_read_only = false;    // Its owner may not write to it.
  std::shared_ptr<const ArchiveFacts> archive{};  // Null unless the directory is an archive, or lies in one.
};

// Requests made so far to a store that charges for them.
struct Requests {
  std::int64_t lists = 0;
  std::int64_t gets = 0;
};

constexpr std::int64_t kDefaultUnpackedBytes = std::int64_t{1} << 30;

// How a source differs from a disk.
struct Traits {
  bool reads_by_request = false;  // A read costs a round trip, and the source gives it a time limit.
  bool has_directories = true;    // False for a bucket: no empty directories, symlinks or mount points.
  bool replaces_files = false;    // A file never changes in place, so it grows by being replaced.
  std::int64_t most_unpacked_bytes = kDefaultUnpackedBytes;  // The largest compressed tar to read through.
};

// One file, kept open for many reads. Any thread may read at any time.
class OpenFile {
 public:
  virtual ~OpenFile() = default;

  // Works like Source::read(), except that it may go on giving the listed bytes after the file is renamed or deleted.
  virtual Result<> read(std::int64_t offset, std::span<char> out) = 0;
};

// Read-only storage, addressed by location (util/location.h). Any thread may call any method at any time.
// Errors name the location. Cause::missing means that nothing is there, and never that we could not tell.
class Source {
 public:
  virtual ~Source() = default;

  // Returns all the entries of a directory or an error, and never a partial listing.
  virtual Result<Listing> list(const std::string& directory) = 0;

  virtual Result<Entry> stat(const std::string& location) = 0;

  // Fills all of `out` from `offset` on. `listed` is the file's entry: if the file has been replaced or rewritten
  // since, or is too short, the error is Cause::changed.
  virtual Result<> read(const std::string& location, const Entry& listed, std::int64_t offset, std::span<char> out) = 0;

  // Prepares for many reads of one file. The result must not outlive this source or `listed`. By default it forwards
  // each read to read(), so a changed file may show only then.
  virtual Result<std::unique_ptr<OpenFile>> open_file(const std::string& location, const Entry& listed);

  // Reads a file through, if its storage keeps a checksum of it, as a zip does. The error is Cause::corrupt if they
  // differ. `on_bytes` is told of each piece, and stops the reading with Cause::skipped by returning false.
  using OnVerified = std::function<bool(std::int64_t bytes)>;
  virtual Result<> verify(const std::string& /*location*/, const Entry& /*listed*/, const OnVerified& /*on_bytes*/) {
    return {};
  }

  // Says that all the directories under this one are about to be listed. A store that lists flat may then answer
  // list() for them from one sweep, for as long as the returned handle lives. It may leave out the directories for
  // which `skips` returns true, and may call `skips` on any thread until the handle is destroyed.
  using Skips = std::function<bool(const std::string& directory)>;
  [[nodiscard]] virtual std::shared_ptr<void> expect_walk(const std::string& /*directory*/,
                                                          const Skips& /*skips*/ = {}) {
    return nullptr;
  }

  // Works like list(), but never answers from an earlier sweep.
  virtual Result<Listing> list_again(const std::string& directory) { return list(directory); }

  // Whether a process has the file open for writing. Processes on other hosts are never seen, and those of other users
  // seldom. This may search all processes, so ask only about a file that looks damaged.
  virtual bool has_writer(const std::string& /*location*/, const Entry& /*listed*/) { return false; }

  // Whether calls under this location wait on a network, so that many should be in flight.
  virtual bool is_remote(const std::string& location) = 0;

  [[nodiscard]] virtual Traits traits() const { return {}; }
  [[nodiscard]] virtual std::optional<Requests> requests() const { return std::nullopt; }
};

struct SourceOptions {
  bool follow_symlinks = false;  // Let paths lead through symlinks.
  bool anonymous = false;        // Send no credentials.
  bool reads_cold = true;        // If false, reading a cold object fails with Cause::archived, and sends no request.
  unsigned jobs = 0;             // The most requests that a sweep may have in flight; 0 for the store's own choice.
};

// A file as it was listed. It must not outlive its entry.
class File {
 public:
  File(Source& source, std::string location, const Entry& entry)
      : source_(&source), location_(std::move(location)), entry_(&entry) {}

  [[nodiscard]] const std::string& location() const { return location_; }
  [[nodiscard]] Traits traits() const { return source_->traits(); }
  [[nodiscard]] const Entry& entry() const { return *entry_; }
  [[nodiscard]] std::int64_t size() const { return entry_->size; }

  // Returns a copy that opens the file once for all its reads. Its own copies share that descriptor.
  [[nodiscard]] Result<File> kept_open() const;

  // A file that lies inside this one, and is read through `open`.
  [[nodiscard]] File member(std::string location, Entry entry, std::shared_ptr<OpenFile> open) const;

  [[nodiscard]] Result<> read_into(std::int64_t offset, std::span<char> out) const;
  [[nodiscard]] Result<Buffer> read(std::int64_t offset, std::int64_t length) const;
  [[nodiscard]] Result<Buffer> read_all(std::size_t limit_bytes) const;

  // Fails if the file ends before `end`, or is a Git LFS pointer. Only a file of a pointer's size is read.
  [[nodiscard]] Result<> require_bytes(std::uint64_t end) const;

 private:
  Source* source_;
  std::string location_;
  const Entry* entry_;
  std::shared_ptr<OpenFile> open_;          // Null unless it is kept open.
  std::shared_ptr<const Entry> own_entry_;  // Only a member has its own.
};

// Calls `read` with the position of each file, on several threads. The members of an archive are read in turn, since a
// compressed tar is open to one thread.
void read_side_by_side(std::span<const File> files, const std::function<void(std::size_t)>& read);

}  // namespace ckptdb::storage
