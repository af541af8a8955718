#include "storage/archive/archive_source.h"

#include <map>
#include <mutex>
#include <set>

#include "model/problem.h"
#include "storage/archive/archive.h"
#include "util/location.h"

namespace ckptdb::archive {
namespace {

using storage::Entry;
using storage::Kind;
using storage::Listing;

// Whether a location's own name may be an archive's, as it may when the location is listed.
enum class Reach : std::uint8_t { above, itself };

// The ends of the parts of `location` that are named like archives, outermost first.
std::vector<std::size_t> archive_names_in(std::string_view location, Reach reach) {
  std::vector<std::size_t> ends;
  for (std::size_t dot = 0; (dot = location.find('.', dot)) != std::string_view::npos;) {
    const std::size_t end = dot = std::min(location.find('/', dot), location.size());
    const std::string_view path = location.substr(0, end);
    if ((end < location.size() || reach == Reach::itself) && is_named_like_archive(name_of(path)) && !is_top(path))
      ends.push_back(end);
  }
  return ends;
}

// An archive that lies directly on storage, or a directory that is named like one.
struct Outermost {
  Entry entry;
  std::atomic<bool> has_met_fault = false;
};

// Where a location lies.
struct Inside {
  std::vector<std::pair<Archive, const Member*>> around;  // The archives around this one, each with the next one.
  Archive archive;
  std::string path;
};

class OpenMember final : public storage::OpenFile {
 public:
  explicit OpenMember(storage::File file) : file_(std::move(file)) {}
  Result<> read(std::int64_t offset, std::span<char> out) override { return file_.read_into(offset, out); }

 private:
  const storage::File file_;
};

class ArchiveSource final : public storage::Source {
 public:
  ArchiveSource(std::shared_ptr<Source> plain, std::int64_t most_unpacked_bytes)
      : plain_(std::move(plain)), traits_(plain_->traits()) {
    traits_.most_unpacked_bytes = most_unpacked_bytes;
  }

  Result<Listing> list(const std::string& directory) override {
    const std::optional<Inside> inside = CKPTDB_TRY(enter(directory, Reach::itself));
    return inside ? list_inside(*inside, directory) : plain_->list(directory);
  }

  Result<Listing> list_again(const std::string& directory) override {
    forget_entries_above(directory);
    const std::optional<Inside> inside = CKPTDB_TRY(enter(directory, Reach::itself));
    return inside ? list_inside(*inside, directory) : plain_->list_again(directory);
  }

  Result<Entry> stat(const std::string& location) override {
    const std::optional<Inside> inside = CKPTDB_TRY(enter(location, Reach::above));
    if (!inside) return plain_->stat(location);
    std::optional<Entry> entry = inside->archive.stat(inside->path);
    if (!entry) return not_in(inside->archive, location);
    return std::move(*entry);
  }

  Result<> read(const std::string& location, const Entry& listed, std::int64_t offset, std::span<char> out) override {
    if (!listed.is_in_archive()) return plain_->read(location, listed, offset, out);
    const auto [inside, member] = CKPTDB_TRY(find_listed(location, listed, false));
    Result<> outcome = inside.archive.file_of(*member).read_into(offset, out);
    if (!outcome && outcome.error().cause == Cause::changed) forget_entries_above(location);
    return outcome;
  }

  Result<std::unique_ptr<storage::OpenFile>> open_file(const std::string& location, const Entry& listed) override {
    if (!listed.is_in_archive()) return plain_->open_file(location, listed);
    const auto found = find_listed(location, listed, true);
    if (!found && found.error().cause == Cause::changed) return Source::open_file(location, listed);
    if (!found) return fail(found.error());
    return std::make_unique<OpenMember>(found->first.archive.file_of(*found->second));
  }

  // A tar has no checksums of its data, but a zip around it has one, which is verified once for all the tar's members.
  Result<> verify(const std::string& location, const Entry& listed, const OnVerified& on_bytes) override {
    if (!listed.is_in_archive()) return {};
    const auto [inside, member] = CKPTDB_TRY(find_listed(location, listed, true));
    if (inside.archive.facts()->is_spoiled) return fail(*inside.archive.facts()->fault);
    if (inside.archive.catalogue().is_zip) return inside.archive.verify(*member, on_bytes);
    const Hash& tar = inside.archive.facts()->identity;
    if (inside.around.empty() || is_verified(tar)) return {};
    for (const auto& [archive, inner] : inside.around) CKPTDB_TRY(archive.verify(*inner, on_bytes));
    const std::scoped_lock lock(mutex_);
    verified_.insert(tar);
    return {};
  }

  std::shared_ptr<void> expect_walk(const std::string& directory, const Skips& skips) override {
    if (traits_.reads_by_request) {
      for (const std::size_t end : archive_names_in(directory, Reach::above)) {
        const Result<std::shared_ptr<Outermost>> found = outermost_at(directory.substr(0, end));
        if (found && (*found)->entry.kind == Kind::file) return nullptr;
      }
    }
    return plain_->expect_walk(directory, skips);
  }

  bool has_writer(const std::string& location, const Entry& listed) override {
    if (!listed.is_in_archive()) return plain_->has_writer(location, listed);
    const std::string& archive = listed.detail->archive->outermost;
    const Result<std::shared_ptr<Outermost>> found = outermost_at(archive);
    return found && plain_->has_writer(archive, (*found)->entry);
  }

  bool is_remote(const std::string& location) override {
    const std::vector<std::size_t> ends = archive_names_in(location, Reach::above);
    return plain_->is_remote(ends.empty() ? location : location.substr(0, ends.front()));
  }

  [[nodiscard]] storage::Traits traits() const override { return traits_; }
  [[nodiscard]] std::optional<storage::Requests> requests() const override { return plain_->requests(); }

 private:
  // Nothing is known to be missing from an archive that was not read to its end for a limit.
  static tl::unexpected<Error> not_in(const Archive& archive, const std::string& location) {
    const std::optional<Error>& fault = archive.facts()->fault;
    if (fault && fault->cause == Cause::limit) return fail(*fault);
    return fail(Cause::missing, "The archive has no such member", location);
  }

  static Result<Listing> list_inside(const Inside& inside, const std::string& directory) {
    std::optional<Listing> listing = inside.archive.list(inside.path);
    if (!listing) return not_in(inside.archive, directory);
    return std::move(*listing);
  }

  bool is_verified(const Hash& tar) {
    const std::scoped_lock lock(mutex_);
    return verified_.contains(tar);
  }

  void forget_entries_above(const std::string& location) {
    if (!traits_.reads_by_request) return;
    for (const std::size_t end : archive_names_in(location, Reach::itself)) {
      const std::scoped_lock lock(mutex_);
      stale_.insert(location.substr(0, end));
    }
  }

  // A disk is asked every time. A bucket is asked once, since each of its reads is pinned to a version.
  Result<std::shared_ptr<Outermost>> outermost_at(const std::string& location) {
    std::unique_lock lock(mutex_);
    std::shared_ptr<Outermost> known = outermost_[location];
    if (known && traits_.reads_by_request && stale_.erase(location) == 0) return known;
    lock.unlock();
    Result<Entry> entry = plain_->stat(location);
    if (!entry && known) known->has_met_fault = true;
    lock.lock();
    std::shared_ptr<Outermost>& kept = outermost_[location];
    if (!entry) {
      stale_.insert(location);
      return fail(entry.error());
    }
    const auto state_of = [](const Entry& one) {
      return std::tuple(one.kind, one.size, one.modified_ns, one.changed_ns, one.inode,
                        one.detail ? one.detail->version : "");
    };
    if (!kept || state_of(kept->entry) != state_of(*entry)) {
      kept = std::make_shared<Outermost>();
      kept->entry = std::move(*entry);
    }
    return kept;
  }

  // Gives nothing unless an archive lies on storage at `location`.
  Result<std::optional<Archive>> open_outermost(const std::string& location, bool keeps_open) {
    const Result<std::shared_ptr<Outermost>> found = outermost_at(location);
    if (!found) return found.error().cause == Cause::missing ? Result<std::optional<Archive>>() : fail(found.error());
    Outermost& outermost = **found;
    if (outermost.entry.kind != Kind::file) return std::nullopt;
    const storage::File file(*this, location, outermost.entry);
    Result<Archive> archive = (keeps_open ? file.kept_open() : file).and_then([&](const storage::File& one) {
      return Archive::open(one, {*found, &outermost.has_met_fault});
    });
    if (archive) return std::move(*archive);
    if (archive.error().cause == Cause::unsupported) return std::nullopt;
    outermost.has_met_fault = outermost.has_met_fault || model::is_storage_fault(archive.error().cause);
    return fail(archive.error());
  }

  // Gives nothing if the location lies in no archive.
  Result<std::optional<Inside>> enter(const std::string& location, Reach reach, bool keeps_open = false) {
    std::optional<Inside> inside;
    std::size_t path_start = 0;
    for (const std::size_t end : archive_names_in(location, reach)) {
      if (!inside) {
        std::optional<Archive> archive = CKPTDB_TRY(open_outermost(location.substr(0, end), keeps_open));
        if (!archive) continue;
        inside.emplace(Inside{{}, std::move(*archive), ""});
      } else {
        const Member* member = inside->archive.catalogue().find(location.substr(path_start, end - path_start));
        if (member == nullptr) continue;
        Result<Archive> inner = Archive::open(inside->archive.file_of(*member));
        if (!inner && inner.error().cause == Cause::unsupported) continue;
        if (!inner) return fail(inner.error());
        inside->around.emplace_back(std::exchange(inside->archive, std::move(*inner)), member);
      }
      path_start = std::min(end + 1, location.size());
    }
    if (inside) inside->path = location.substr(path_start);
    return inside;
  }

  Result<std::pair<Inside, const Member*>> find_listed(const std::string& location, const Entry& listed,
                                                       bool keeps_open) {
    std::optional<Inside> inside = CKPTDB_TRY(enter(location, Reach::above, keeps_open));
    const bool is_same = inside && inside->archive.facts()->identity == listed.detail->archive->identity;
    const Member* member = is_same ? inside->archive.catalogue().find(inside->path) : nullptr;
    if (member == nullptr)
      return fail(Cause::changed, "Its archive was rewritten or replaced during the scan", location);
    return std::pair(std::move(*inside), member);
  }

  const std::shared_ptr<Source> plain_;
  storage::Traits traits_;

  std::mutex mutex_;  // Guards all below.
  std::map<std::string, std::shared_ptr<Outermost>> outermost_;
  std::set<std::string> stale_;  // Those of a bucket that must be looked up again.
  std::set<Hash> verified_;
};

}  // namespace

std::unique_ptr<storage::Source> with_archives(std::shared_ptr<storage::Source> source,
                                               const model::RootOptions& options) {
  return std::make_unique<ArchiveSource>(std::move(source),
                                         model::most_unpacked_bytes(options).value_or(storage::kDefaultUnpackedBytes));
}

}  // namespace ckptdb::archive
