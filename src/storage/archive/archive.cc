#include "storage/archive/archive.h"

#include <fmt/format.h>

#include <algorithm>
#include <chrono>
#include <list>
#include <mutex>

#include "decode/zip/member.h"
#include "model/problem.h"
#include "model/words.h"
#include "storage/archive/compressed_tar.h"
#include "storage/archive/deflated_member.h"
#include "util/checked.h"
#include "util/human.h"
#include "util/limits.h"
#include "util/location.h"
#include "util/text.h"

namespace ckptdb::archive {

using storage::Entry;
using storage::File;
using storage::Packing;

// What is known of an archive's bytes, wherever they are read from.
struct Contents {
  Catalogue catalogue;
  std::optional<CompressedTar> compressed{};
  std::int64_t member_bytes = 0;
};

namespace {

constexpr std::int64_t kKiB = limits::kKiB;
constexpr std::int64_t kMiB = limits::kMiB;

// The contents of the archives that are in use, and of the latest others.
class Shelf {
 public:
  struct Slot {
    Hash identity;
    std::timed_mutex mutex;  // It is held while the archive is read, and guards `contents`.
    std::shared_ptr<const Contents> contents;
    std::atomic<std::size_t> bytes = 0;
    std::atomic<bool> is_compressed = false;
  };

  std::shared_ptr<Slot> slot_for(const Hash& identity) {
    constexpr std::size_t kMostBytes = 8 * limits::kMiB;
    constexpr std::size_t kLeastSlotBytes = 16 * limits::kKiB;
    const std::scoped_lock lock(mutex_);
    const auto found = std::ranges::find(slots_, identity, &Slot::identity);
    if (found != slots_.end()) {
      slots_.splice(slots_.begin(), slots_, found);
      return slots_.front();
    }
    std::size_t bytes = 0;
    slots_.remove_if([&](const std::shared_ptr<Slot>& slot) {
      bytes += std::max(slot->bytes.load(), kLeastSlotBytes);
      return bytes > kMostBytes && slot.use_count() == 1;
    });
    slots_.push_front(std::make_shared<Slot>());
    slots_.front()->identity = identity;
    return slots_.front();
  }

 private:
  std::mutex mutex_;                        // Guards slots_.
  std::list<std::shared_ptr<Slot>> slots_;  // The most recently used is first.
};

const storage::ArchiveFacts* archive_around(const Entry& entry) {
  return entry.detail ? entry.detail->archive.get() : nullptr;
}

// What a copy of the file keeps, and a change to it does not.
std::string version_of(const Entry& file) {
  if (archive_around(file) != nullptr) return file.detail->version;
  const std::string_view version = file.detail ? std::string_view(file.detail->version) : "";
  return short_hex(Hasher().add(file.size).add(file.modified_ns).add(version).finish());
}

Hash identity_of(const File& file) {
  const Entry& entry = file.entry();
  const storage::ArchiveFacts* around = archive_around(entry);
  Hasher hasher;
  hasher.add(file.location()).add(version_of(entry)).add(entry.inode).add(entry.changed_ns);
  return hasher.add(around != nullptr ? around->identity : Hash()).finish();
}

// Reads ahead as far as the headers have lately been close together, so that small members cost few requests and a
// large one costs none for its data.
class HeaderFetcher {
 public:
  HeaderFetcher(const File& file, Buffer head) : file_(file), bytes_(std::move(head)) {}

  Result<std::string_view> fetch(std::int64_t offset, std::int64_t length) {
    const bool is_remote = file_.traits().reads_by_request;
    const std::int64_t end = start_ + std::ssize(bytes_.view());
    length = std::min(length, file_.size() - offset);
    if (length <= 0) return std::string_view();
    if (offset + length > end) {
      if (offset - end > (is_remote ? 256 : 4) * kKiB) dense_since_ = offset;
      const std::int64_t ahead = is_remote ? std::clamp(offset - dense_since_, 32 * kKiB, 4 * kMiB)
                                           : std::clamp(offset - dense_since_, 2 * kKiB, 64 * kKiB);
      bytes_ = CKPTDB_TRY(file_.read(offset, std::min(std::max(length, ahead), file_.size() - offset)));
      start_ = offset;
    }
    return bytes_.view().substr(offset - start_, length);
  }

 private:
  const File& file_;
  Buffer bytes_;
  std::int64_t start_ = 0;
  std::int64_t dense_since_ = 0;
};

RangedReader reader_of(const File& file, std::int64_t read_ahead) {
  return {file.size(),
          [&file](std::int64_t offset, std::int64_t length) { return file.read(offset, length); },
          {read_ahead, read_ahead}};
}

Result<Buffer> head_of(const File& file) { return file.read(0, std::min(file.size(), 4 * kKiB)); }

// A tar of zeros compresses a thousandfold and is harmless while it is small. Nested bombs multiply, so an inner tar
// is measured against the bytes that it takes on storage.
std::int64_t most_expanded_bytes(const Entry& file) {
  constexpr std::int64_t kMostRatio = 100;
  const std::int64_t least = archive_around(file) != nullptr ? 64 * kMiB : 4096 * kMiB;
  return std::max(least, times(file.bytes_on_storage(), kMostRatio).value_or(INT64_MAX));
}

Result<Contents> read_compressed(const File& file, Codec codec) {
  constexpr std::int64_t kMostWindowBytes = 128 * kMiB;
  CKPTDB_TRY(require_small_enough(file));
  if (codec.window_bytes > kMostWindowBytes)
    return fail(Cause::limit, "It was compressed with a window over the limit of 128 MiB");
  CompressedTar tar{identity_of(file), codec};
  Catalogue catalogue = CKPTDB_TRY(tar.read_through(file, most_expanded_bytes(file.entry())));
  return Contents{std::move(catalogue), tar};
}

Result<Contents> read_plain(const File& file, Buffer head) {
  if (tar::starts_like_tar(head.view())) {
    HeaderFetcher fetcher(file, std::move(head));
    tar::Reader reader([&](std::int64_t offset, std::int64_t length) { return fetcher.fetch(offset, length); });
    Catalogue catalogue = CKPTDB_TRY(Catalogue::of_tar(reader, [](const tar::Member&) { return Result<>(); }));
    catalogue.end_at(file.size());
    return Contents{std::move(catalogue)};
  }
  if (!zip::starts_like_zip(head.view())) return fail(Cause::unsupported, "The file is no tar and no zip");
  RangedReader reader = reader_of(file, (file.traits().reads_by_request ? 256 : 4) * kKiB);
  return Contents{CKPTDB_TRY(Catalogue::of_zip(reader))};
}

std::optional<Codec> codec_unless_tar(std::string_view head) {
  return tar::starts_like_tar(head) ? std::nullopt : codec_of(head);
}

// The slot lasts as long as the result does.
Result<std::shared_ptr<const Contents>> contents_of(const File& listed) {
  static Shelf shelf;
  const Entry& entry = listed.entry();
  const bool shows_changes = entry.changed_ns != 0 || (entry.detail && !entry.detail->version.empty());
  auto slot = shows_changes ? shelf.slot_for(identity_of(listed)) : std::make_shared<Shelf::Slot>();
  const auto shared = [&] { return std::shared_ptr<const Contents>(slot, slot->contents.get()); };
  if (slot->bytes > 0) {
    if (slot->is_compressed) CKPTDB_TRY(require_small_enough(listed));
    return shared();
  }
  if (is_named_like_compressed_tar(name_of(listed.location()))) CKPTDB_TRY(require_small_enough(listed));
  const File file = CKPTDB_TRY(listed.kept_open());
  Buffer head = CKPTDB_TRY(head_of(file));
  const std::optional<Codec> codec = codec_unless_tar(head.view());
  std::optional<Turn> turn;
  if (codec || file.entry().packing() == Packing::streamed) turn.emplace(file.location());
  const MemoryGate::Pass pass;
  // The thread that is reading the same archive may hang for ever.
  if (!slot->mutex.try_lock_until(std::chrono::system_clock::now() + std::chrono::seconds(30))) {
    slot = std::make_shared<Shelf::Slot>();
    slot->mutex.lock();
  }
  const std::scoped_lock lock(std::adopt_lock, slot->mutex);
  if (slot->contents) return shared();
  Contents contents = CKPTDB_TRY(codec ? read_compressed(file, *codec) : read_plain(file, std::move(head)));
  for (const Member& member : contents.catalogue.starting_with(""))
    contents.member_bytes = saturating_plus(contents.member_bytes, member.is_hard_link ? 0 : member.bytes);
  slot->contents = std::make_shared<const Contents>(std::move(contents));
  slot->is_compressed = codec.has_value();
  slot->bytes = sizeof(Contents) + slot->contents->catalogue.memory_bytes();
  return shared();
}

bool has_data(const Member& member) {
  using enum Member::Form;
  return member.form != directory && member.form != link && member.form != special;
}

// Members share the bytes that their archive takes in proportion to their sizes, and never get more than their size.
std::int64_t share_of(const Member& member, const Contents& contents, std::int64_t available) {
  if (!has_data(member) || member.is_hard_link) return 0;
  if (available >= contents.member_bytes) return member.bytes;
  return static_cast<std::int64_t>(static_cast<__int128>(member.bytes) * available / contents.member_bytes);
}

std::int64_t first_offset_in(std::span<const Member> members) {
  return members.empty() ? 0 : std::ranges::min_element(members, {}, &Member::offset)->offset;
}

}  // namespace

bool is_named_like_compressed_tar(std::string_view name) { return words::kCompressedTar.has(lowercase(name)); }

std::string_view without_archive_extension(std::string_view name) {
  // Every path that a scan touches is asked about, and few have such an extension.
  const std::size_t dot = name.rfind('.');
  if (dot == std::string_view::npos || name.size() - dot < 3 || name.size() - dot > 5) return name;
  const std::string lower = lowercase(name);
  std::optional<std::string_view> stem = words::kPlainArchive.match(lower);
  if (!stem) stem = words::kCompressedTar.match(lower);
  return name.substr(0, stem ? stem->size() : name.size());
}

bool is_named_like_archive(std::string_view name) { return without_archive_extension(name).size() < name.size(); }

Result<> require_small_enough(const File& file) {
  const std::int64_t most = file.traits().most_unpacked_bytes;
  if (file.size() <= most) return {};
  return fail(
      Cause::limit,
      fmt::format("It is a compressed tar of {}, and --unpack allows {}", human_bytes(file.size()), human_bytes(most)),
      file.location());
}

Result<bool> needs_turn(const File& file) {
  if (is_named_like_compressed_tar(name_of(file.location())) || file.entry().packing() == Packing::streamed)
    return true;
  return codec_unless_tar(CKPTDB_TRY(head_of(file)).view()).has_value();
}

class Archive::MemberFile final : public storage::OpenFile {
 public:
  MemberFile(Archive archive, const Member& member, std::string location)
      : archive_(std::move(archive)), member_(member), location_(std::move(location)) {}

  Result<> read(std::int64_t offset, std::span<char> out) override {
    Result<> outcome = read_range(offset, out);
    if (outcome) return outcome;
    if (model::is_storage_fault(outcome.error().cause) || outcome.error().cause == Cause::archived)
      *archive_.facts_->has_met_fault = true;
    outcome.error().location = location_;
    return outcome;
  }

 private:
  Result<> read_range(std::int64_t offset, std::span<char> out) {
    const File& file = archive_.file_;
    if (offset < 0 || offset > member_.bytes || std::ssize(out) > member_.bytes - offset)
      return fail(Cause::changed, "The member is shorter than expected");
    if (out.empty()) return {};
    if (member_.form == Member::Form::cut_short) return fail(Cause::truncated, "The archive ends within this member");
    if (member_.form != Member::Form::stored && member_.form != Member::Form::deflated)
      return fail(Cause::unsupported,
                  "The member is sparse, encrypted, or compressed with a method other than deflate");
    if (const std::optional<CompressedTar>& tar = archive_.contents_->compressed) {
      // The bytes may come from memory, and on a disk it costs little to see that the tar is unchanged.
      if (!file.traits().reads_by_request && file.entry().packing() == Packing::none) CKPTDB_TRY(file.read(0, 1));
      return tar->read(file, member_.offset + offset, out);
    }
    const std::int64_t start = CKPTDB_TRY(data_offset());
    if (member_.form == Member::Form::stored) return file.read_into(start + offset, out);
    const Hash identity = Hasher().add(archive_.facts_->identity).add(member_.offset).finish();
    return DeflatedMember{identity, start, member_.packed_bytes, member_.bytes}.read(file, offset, out);
  }

  // In a zip, only the local header says how long it is itself.
  Result<std::int64_t> data_offset() {
    if (!archive_.catalogue().is_zip) return member_.offset;
    if (data_offset_ > 0) return data_offset_.load();
    RangedReader reader = reader_of(archive_.file_, kKiB);
    const std::int64_t offset = CKPTDB_TRY(zip::read_local_header(reader, member_.offset)).data_offset;
    CKPTDB_TRY(reader.require(offset, member_.packed_bytes));
    return data_offset_ = offset;
  }

  const Archive archive_;
  const Member& member_;
  const std::string location_;
  std::atomic<std::int64_t> data_offset_ = 0;
};

Result<Archive> Archive::open(const File& file, std::shared_ptr<std::atomic<bool>> has_met_fault) {
  const Entry& entry = file.entry();
  const storage::ArchiveFacts* around = archive_around(entry);
  if (around != nullptr && around->nesting >= kMostNesting) {
    return fail(Cause::limit, fmt::format("It lies in more than {} other archives", kMostNesting), file.location());
  }
  Archive archive(file, CKPTDB_TRY(in_file(contents_of(file), file.location())));
  const Contents& contents = *archive.contents_;
  // `checkpoint.pth.tar` is a zip of `torch.save`.
  if (contents.catalogue.is_zip && lowercase(file.location()).ends_with(".tar"))
    return fail(Cause::unsupported, "The file is no tar", file.location());
  if (!has_met_fault) has_met_fault = around != nullptr ? around->has_met_fault : std::make_shared<std::atomic<bool>>();
  const std::string& last_path = contents.catalogue.last_path;
  storage::ArchiveFacts facts{
      .location = file.location(),
      .outermost = around != nullptr ? around->outermost : file.location(),
      .nesting = around != nullptr ? around->nesting + 1 : 0,
      .identity = identity_of(file),
      .is_streamed = contents.compressed || entry.packing() == Packing::streamed,
      .fault = contents.catalogue.fault,
      .fault_struck = last_path.empty() ? file.location() : child_of(file.location(), last_path),
      .is_spoiled = contents.compressed && contents.compressed->is_spoiled,
      .has_met_fault = std::move(has_met_fault),
      .contents = archive.contents_};
  if (facts.fault) facts.fault->location = file.location();
  if (around != nullptr && around->is_spoiled) std::tie(facts.fault, facts.is_spoiled) = std::pair(around->fault, true);
  archive.facts_ = std::make_shared<const storage::ArchiveFacts>(std::move(facts));
  return archive;
}

const Catalogue& Archive::catalogue() const { return contents_->catalogue; }

std::pair<std::int64_t, std::int64_t> Archive::own_bytes() const {
  std::pair left(file_.entry().bytes_on_storage(), file_.entry().disk_bytes);
  for (const Member& member : catalogue().starting_with("")) {
    left.first -= share_of(member, *contents_, file_.entry().bytes_on_storage());
    left.second -= share_of(member, *contents_, file_.entry().disk_bytes);
  }
  return left;
}

Entry Archive::entry_of(const Member& member, std::string_view name) const {
  const Entry& whole = file_.entry();
  storage::Detail detail = whole.detail ? *whole.detail : storage::Detail();
  detail.link_target = member.form == Member::Form::link && member.link_target.empty() ? "?" : "";
  if (member.form == Member::Form::link) detail.link_target += member.link_target;
  detail.version = version_of(whole);
  detail.archive = facts_;
  detail.bytes_in_archive = share_of(member, *contents_, whole.bytes_on_storage());
  if (facts_->nesting == 0) detail.position = member.offset;
  if (member.form == Member::Form::deflated) detail.packing = std::max(detail.packing, Packing::deflated);
  if (contents_->compressed) detail.packing = Packing::streamed;
  return {.name = std::string(name),
          .kind = has_data(member) ? storage::Kind::file : storage::Kind::special,
          .owner = whole.owner,
          .size = has_data(member) ? member.bytes : 0,
          .disk_bytes = share_of(member, *contents_, whole.disk_bytes),
          .modified_ns = member.modified_ns,
          .changed_ns = whole.changed_ns,
          .detail = std::make_unique<storage::Detail>(std::move(detail))};
}

Entry Archive::directory_entry(std::string_view name, std::span<const Member> members) const {
  Entry entry = entry_of({.form = Member::Form::directory, .offset = first_offset_in(members)}, name);
  entry.kind = storage::Kind::directory;
  return entry;
}

std::optional<storage::Listing> Archive::list(std::string_view path) const {
  const std::string prefix = path.empty() ? "" : std::string(path) + '/';
  std::span<const Member> rest = catalogue().starting_with(prefix);
  if (rest.empty() && !path.empty()) return std::nullopt;
  storage::Listing listing{.owner = file_.entry().owner, .changed_ns = file_.entry().changed_ns, .archive = facts_};
  while (!rest.empty()) {
    const std::string_view name = std::string_view(rest.front().path).substr(prefix.size());
    const std::size_t slash = name.find('/');
    std::span<const Member> taken = rest.first(1);
    if (slash != std::string_view::npos) {
      taken = catalogue().starting_with(prefix + std::string(name.substr(0, slash + 1)));
      listing.entries.push_back(directory_entry(name.substr(0, slash), taken));
    } else if (!name.empty()) {
      listing.entries.push_back(entry_of(rest.front(), name));
    }
    rest = rest.subspan(taken.size());
  }
  std::ranges::stable_sort(listing.entries, {}, &Entry::name);
  return listing;
}

std::optional<Entry> Archive::stat(std::string_view path) const {
  const std::string_view name = path.substr(path.rfind('/') + 1);
  const std::span<const Member> below = catalogue().starting_with(std::string(path) + '/');
  if (!below.empty()) return directory_entry(name, below);
  const Member* member = catalogue().find(path);
  return member != nullptr ? std::optional(entry_of(*member, name)) : std::nullopt;
}

File Archive::file_of(const Member& member) const {
  const std::string location = child_of(file_.location(), member.path);
  return file_.member(location, entry_of(member, name_of(location)),
                      std::make_shared<MemberFile>(*this, member, location));
}

Result<> Archive::verify(const Member& member, const storage::Source::OnVerified& on_bytes) const {
  // PyTorch can be told to leave the CRC out.
  if (!catalogue().is_zip || member.crc == 0) return {};
  const File file = file_of(member);
  const std::int64_t most = (file_.traits().reads_by_request ? 4 : 1) * kMiB;
  std::uint32_t crc = 0;
  for (std::int64_t at = 0; at < member.bytes; at += most) {
    const Buffer piece = CKPTDB_TRY(file.read(at, std::min(most, member.bytes - at)));
    crc = zip::crc32(piece.view(), crc);
    if (!on_bytes(std::ssize(piece.view()))) return fail(Cause::skipped, "The reading was stopped", file.location());
  }
  return crc == member.crc ? Result<>() : fail(Cause::corrupt, "The zip member fails its checksum", file.location());
}

}  // namespace ckptdb::archive
