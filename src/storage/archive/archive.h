#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "storage/archive/catalogue.h"
#include "storage/source.h"

namespace ckptdb::archive {

// An archive may lie in this many others.
constexpr int kMostNesting = 3;

// These go by the name alone. The content decides whether the file is an archive, and of which kind.
bool is_named_like_archive(std::string_view name);
bool is_named_like_compressed_tar(std::string_view name);
std::string_view without_archive_extension(std::string_view name);

// Fails with Cause::limit if `file`, taken for a compressed tar, is too large to be read through.
Result<> require_small_enough(const storage::File& file);

// Whether reading the file as an archive needs a Turn. It reads the first bytes unless the name tells.
Result<bool> needs_turn(const storage::File& file);

struct Contents;

// One tar or zip, as it was listed. Copies are cheap, and any thread may use one. None may outlive the file's entry.
class Archive {
 public:
  // Reads the headers, unless this process still has them. The error is Cause::unsupported if the file is no archive,
  // and Cause::limit if it was not read. An archive that is cut short or corrupt opens, and has a fault in facts().
  // `has_met_fault` is for facts(), and lives as long as anything that this archive gives out.
  static Result<Archive> open(const storage::File& file, std::shared_ptr<std::atomic<bool>> has_met_fault = nullptr);

  [[nodiscard]] const Catalogue& catalogue() const;
  [[nodiscard]] const std::shared_ptr<const storage::ArchiveFacts>& facts() const { return facts_; }

  // The bytes and the disk bytes of the file that are no member's share, such as those of its headers.
  [[nodiscard]] std::pair<std::int64_t, std::int64_t> own_bytes() const;

  // These take a path in the archive, which is empty for its top. They give nothing if nothing is there.
  [[nodiscard]] std::optional<storage::Listing> list(std::string_view path) const;
  [[nodiscard]] std::optional<storage::Entry> stat(std::string_view path) const;

  // The result owns all that it needs, apart from the entry of the outermost file.
  [[nodiscard]] storage::File file_of(const Member& member) const;

  // Reads a zip's member through, and checks its CRC. It does nothing in a tar.
  [[nodiscard]] Result<> verify(const Member& member, const storage::Source::OnVerified& on_bytes) const;

 private:
  class MemberFile;

  Archive(storage::File file, std::shared_ptr<const Contents> contents)
      : file_(std::move(file)), contents_(std::move(contents)) {}

  [[nodiscard]] storage::Entry entry_of(const Member& member, std::string_view name) const;
  [[nodiscard]] storage::Entry directory_entry(std::string_view name, std::span<const Member> members) const;

  storage::File file_;
  std::shared_ptr<const Contents> contents_;
  std::shared_ptr<const storage::ArchiveFacts> facts_;
};

}  // namespace ckptdb::archive
