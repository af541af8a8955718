#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "model/options.h"
#include "storage/source.h"
#include "util/words.h"

namespace ckptdb::storage {

// A root's storage, and the rules for what of it is seen.
struct RootContext {
  Source* source;
  std::string root;
  model::RootOptions options{};
  std::optional<std::uint64_t> only_device{};  // For --one-file-system.
  std::vector<std::string> hidden_files{};     // The index's own, which may lie in the root.
};

// An entry that a RootContext does not follow.
struct Skipped {
  enum class Why : std::uint8_t { excluded, link_to_directory, link_out_of_root, broken_link, special };
  Why why;
  Entry entry;
};

// A directory that is listed when first asked, and once only, so that looking ahead costs no more calls.
// For one thread at a time.
class Directory {
 public:
  Directory(const RootContext& context, std::string location, std::size_t depth = 0)
      : context_(&context), location_(std::move(location)), name_start_(location_.rfind('/') + 1), depth_(depth) {}

  // Until this has succeeded, the directory looks empty. On another file system the error is Cause::skipped.
  const Result<>& open();

  // A new, unlisted Directory for the same place. It and those below it bypass any earlier sweep of a bucket.
  [[nodiscard]] std::unique_ptr<Directory> afresh() const;

  [[nodiscard]] const RootContext& context() const { return *context_; }
  [[nodiscard]] const std::string& location() const { return location_; }
  [[nodiscard]] std::string_view name() const {
    return {location_.data() + name_start_, location_.size() - name_start_};
  }
  [[nodiscard]] std::size_t depth() const { return depth_; }
  [[nodiscard]] std::uint32_t owner() const { return listing_.owner; }
  [[nodiscard]] std::uint64_t device() const { return listing_.device; }
  [[nodiscard]] std::int64_t changed_ns() const { return listing_.changed_ns; }
  [[nodiscard]] bool is_mount_point() const { return listing_.is_mount_point; }
  [[nodiscard]] bool is_read_only() const { return listing_.is_read_only; }
  // The trash of `ckptdb-prune` is none of a directory's entries, so that nothing in it is ever taken for a save.
  [[nodiscard]] bool has_trash() const { return has_trash_; }
  [[nodiscard]] const ArchiveFacts* archive() const { return listing_.archive.get(); }  // Null outside archives.
  [[nodiscard]] bool was_listed_empty() const { return was_listed_empty_; }

  // All sorted by name.
  [[nodiscard]] const std::vector<Entry>& files() const { return listing_.entries; }
  [[nodiscard]] const std::vector<std::unique_ptr<Directory>>& subdirectories() const { return subdirectories_; }
  [[nodiscard]] const std::vector<Skipped>& skipped() const { return skipped_; }

  [[nodiscard]] const Entry* file(std::string_view name) const;
  [[nodiscard]] Directory* subdirectory(std::string_view name) const;

  // Whether anything of that name is here, even if it is skipped.
  [[nodiscard]] bool has(std::string_view name) const { return may_have(name) && search(name); }

  // The name of an entry that fits one of the patterns. A pattern that ends in `/` is for subdirectories, and any other
  // for files, even skipped ones. A plain name fits any entry.
  [[nodiscard]] std::optional<std::string_view> first_of(const Names& patterns) const;

  [[nodiscard]] File handle(const Entry& file) const;

  // A file at any depth, found through listings alone, so no path can lead out. The error tells "gone" from "not seen".
  Result<File> find(std::string_view path);

  // These hand entries over to another owner. `names` must be sorted.
  std::vector<Entry> take_files(const std::vector<std::string>& names);
  std::vector<std::unique_ptr<Directory>> take_subdirectories(const std::vector<std::string>& names);
  std::vector<std::unique_ptr<Directory>> take_subdirectories() { return std::move(subdirectories_); }

  // With --follow-symlinks, makes subdirectories of the links that lead to a directory apart from the root.
  void follow_links_out_of_root();

  // A reader keeps here what it has worked out from the listing, so that it does that once.
  [[nodiscard]] std::shared_ptr<void>& notes() { return notes_; }

 private:
  // Every framework asks every directory for its markers. Two bits for each name answer most of them without a search.
  static std::uint64_t bit_of(std::string_view name) {
    return std::uint64_t{1} << ((name.size() + (name.empty() ? 0 : 5 * static_cast<unsigned char>(name.back()))) % 64);
  }
  static std::uint64_t first_letter_bit_of(std::string_view name) {
    return std::uint64_t{1} << (name.empty() ? 0 : static_cast<unsigned char>(name.front()) % 64);
  }
  [[nodiscard]] bool may_have(std::string_view name) const {
    return (name_bits_ & bit_of(name)) != 0 && (first_letter_bits_ & first_letter_bit_of(name)) != 0;
  }
  [[nodiscard]] bool search(std::string_view name) const;

  Result<> list();
  [[nodiscard]] std::optional<Skipped::Why> reason_to_skip(const Entry& entry) const;
  [[nodiscard]] std::unique_ptr<Directory> child(std::string_view name) const;
  [[nodiscard]] Error explain_absence(std::string_view name, std::string location) const;

  const RootContext* context_;
  std::string location_;
  std::size_t name_start_;
  std::size_t depth_;
  bool lists_afresh_ = false;
  bool was_listed_empty_ = false;
  bool has_trash_ = false;
  std::uint64_t name_bits_ = 0;
  std::uint64_t first_letter_bits_ = 0;
  std::optional<Result<>> opened_;
  Listing listing_;  // Its entries are the files alone.
  std::vector<std::unique_ptr<Directory>> subdirectories_;
  std::vector<Skipped> skipped_;
  std::shared_ptr<void> notes_;
};

}  // namespace ckptdb::storage
