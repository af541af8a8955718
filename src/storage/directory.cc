#include "storage/directory.h"

#include <fmt/format.h>

#include <algorithm>

#include "model/frameworks.h"
#include "model/trash.h"
#include "util/limits.h"
#include "util/location.h"
#include "util/text.h"

namespace ckptdb::storage {
namespace {

std::string_view name_in_listing(const Entry& file) { return file.name; }
std::string_view name_in_listing(const Skipped& skipped) { return skipped.entry.name; }
std::string_view name_in_listing(const std::unique_ptr<Directory>& directory) { return directory->name(); }

template <typename T>
auto first_not_before(const std::vector<T>& sorted, std::string_view name) {
  return std::partition_point(sorted.begin(), sorted.end(),
                              [&](const T& one) { return is_before(name_in_listing(one), name); });
}

template <typename T>
const T* find_named(const std::vector<T>& sorted, std::string_view name) {
  const auto found = first_not_before(sorted, name);
  return found != sorted.end() && is_same_text(name_in_listing(*found), name) ? &*found : nullptr;
}

// The names that start alike are found by bisection, so that asking costs little in any directory.
template <typename T, typename Test>
std::optional<std::string_view> first_starting_with(const std::vector<T>& sorted, std::string_view prefix,
                                                    const Test& test) {
  for (auto one = first_not_before(sorted, prefix); one != sorted.end() && name_in_listing(*one).starts_with(prefix);
       ++one) {
    if (test(*one)) return name_in_listing(*one);
  }
  return std::nullopt;
}

template <typename T>
std::vector<T> take_named(std::vector<T>& from, const std::vector<std::string>& names) {
  if (names.empty()) return {};
  const auto taken = std::stable_partition(from.begin(), from.end(), [&](const T& one) {
    return !std::binary_search(names.begin(), names.end(), name_in_listing(one));
  });
  std::vector<T> result(std::make_move_iterator(taken), std::make_move_iterator(from.end()));
  from.erase(taken, from.end());
  return result;
}

// A snapshot in the Hub's cache has no files but its blobs, which lie outside the snapshot and may lie outside its
// model's folder. Only a file that is named by a hash counts, so that a link cannot lead to anything else there.
bool is_blob_of_snapshot(std::string_view directory, std::string_view target) {
  constexpr std::size_t kFewestHashDigits = 40;
  const std::optional<std::string_view> folder = model::kInHubSnapshot.match(directory);
  const std::string_view name = name_of(target);
  if (!folder || name.size() < kFewestHashDigits ||
      name.find_first_not_of("0123456789abcdef") != std::string_view::npos)
    return false;
  return is_within(target, child_of(*folder, model::kHubBlobs)) ||
         is_within(target, child_of(parent_of(*folder), model::kHubBlobs));
}

}  // namespace

const Result<>& Directory::open() {
  if (!opened_) opened_ = list();
  return *opened_;
}

std::unique_ptr<Directory> Directory::afresh() const {
  auto again = std::make_unique<Directory>(*context_, location_, depth_);
  again->lists_afresh_ = true;
  return again;
}

std::unique_ptr<Directory> Directory::child(std::string_view name) const {
  auto directory = std::make_unique<Directory>(*context_, child_of(location_, name), depth_ + 1);
  directory->lists_afresh_ = lists_afresh_;
  return directory;
}

Result<> Directory::list() {
  if (depth_ > limits::kDirectoryDepth) {
    return fail(Cause::limit, fmt::format("The directory is over {} levels deep", limits::kDirectoryDepth), location_);
  }
  Listing listing =
      CKPTDB_TRY(lists_afresh_ ? context_->source->list_again(location_) : context_->source->list(location_));
  if (!listing.archive && context_->only_device.value_or(listing.device) != listing.device) {
    return fail(Cause::skipped, "It is on another file system, and --one-file-system is set", location_);
  }
  listing_ = std::move(listing);
  for (const std::string_view hidden : context_->hidden_files) {
    if (!hidden.starts_with(location_) || parent_of(hidden) != location_) continue;
    std::erase_if(listing_.entries, [&](const Entry& entry) { return entry.name == name_of(hidden); });
  }
  was_listed_empty_ = listing_.entries.empty();

  subdirectories_.reserve(std::ranges::count(listing_.entries, Kind::directory, &Entry::kind));
  auto kept = listing_.entries.begin();
  for (Entry& entry : listing_.entries) {
    if (entry.kind == Kind::directory && is_same_text(entry.name, model::kTrashName) && !entry.is_link()) {
      has_trash_ = !reason_to_skip(entry);
      continue;
    }
    name_bits_ |= bit_of(entry.name);
    first_letter_bits_ |= first_letter_bit_of(entry.name);
    if (const auto why = reason_to_skip(entry)) {
      skipped_.push_back({*why, std::move(entry)});
    } else if (entry.kind == Kind::directory) {
      subdirectories_.push_back(child(entry.name));
    } else if (Entry& place = *kept++; &place != &entry) {
      place = std::move(entry);
    }
  }
  listing_.entries.erase(kept, listing_.entries.end());
  return {};
}

std::optional<Skipped::Why> Directory::reason_to_skip(const Entry& entry) const {
  const model::RootOptions& options = context_->options;
  if (!options.excludes.empty() && is_within(location_, context_->root) &&
      model::is_excluded(options.excludes, context_->root, child_of(location_, entry.name))) {
    return Skipped::Why::excluded;
  }
  if (entry.kind == Kind::broken_link) return Skipped::Why::broken_link;
  if (entry.is_link() && entry.kind == Kind::directory) return Skipped::Why::link_to_directory;
  if (entry.is_link() && !options.follow_symlinks && !is_within(entry.detail->link_target, context_->root) &&
      !is_blob_of_snapshot(location_, entry.detail->link_target)) {
    return Skipped::Why::link_out_of_root;
  }
  return entry.kind == Kind::special ? std::optional(Skipped::Why::special) : std::nullopt;
}

const Entry* Directory::file(std::string_view name) const {
  return may_have(name) ? find_named(listing_.entries, name) : nullptr;
}

Directory* Directory::subdirectory(std::string_view name) const {
  const auto* found = may_have(name) ? find_named(subdirectories_, name) : nullptr;
  return found != nullptr ? found->get() : nullptr;
}

bool Directory::search(std::string_view name) const {
  return file(name) != nullptr || find_named(skipped_, name) != nullptr || subdirectory(name) != nullptr;
}

std::optional<std::string_view> Directory::first_of(const Names& patterns) const {
  std::optional<std::string_view> found;
  patterns.any([&](std::string_view pattern) {
    const auto ends_prefix = [](char c) { return c == '*' || c == '#' || c == '%' || c == '/'; };
    if (!ends_prefix(pattern.front()) && (first_letter_bits_ & first_letter_bit_of(pattern)) == 0) return false;
    if (pattern.starts_with('!')) return false;
    const std::string_view prefix(pattern.begin(), std::ranges::find_if(pattern, ends_prefix));
    if (prefix.size() == pattern.size()) return has(pattern) && (found = pattern);
    if (pattern.ends_with('/')) {
      pattern.remove_suffix(1);
      found = first_starting_with(subdirectories_, prefix,
                                  [&](const auto& one) { return match_pattern(pattern, one->name()); });
      return found.has_value();
    }
    const auto fits = [&](const Entry& file) { return match_pattern(pattern, file.name) && patterns.has(file.name); };
    found = first_starting_with(listing_.entries, prefix, fits);
    if (!found) {
      found = first_starting_with(skipped_, prefix, [&](const Skipped& one) {
        return one.why != Skipped::Why::excluded && one.entry.kind != Kind::directory && fits(one.entry);
      });
    }
    return found.has_value();
  });
  return found;
}

File Directory::handle(const Entry& file) const { return {*context_->source, child_of(location_, file.name), file}; }

Result<File> Directory::find(std::string_view path) {
  if (!open()) return fail(open().error());
  const std::size_t slash = path.find('/');
  const std::string_view first = path.substr(0, slash);
  if (slash == std::string_view::npos) {
    if (const Entry* found = file(first)) return handle(*found);
  } else if (Directory* below = subdirectory(first)) {
    return below->find(path.substr(slash + 1));
  }
  return fail(explain_absence(first, child_of(location_, path)));
}

Error Directory::explain_absence(std::string_view name, std::string location) const {
  Error error{Cause::missing, "The file is missing", std::move(location)};
  const Skipped* skipped = find_named(skipped_, name);
  if (archive() != nullptr && archive()->fault && archive()->fault->cause == Cause::limit) return *archive()->fault;
  if (skipped == nullptr) return error;
  if (skipped->entry.is_link() && skipped->entry.is_in_archive()) {
    error = {Cause::skipped, "It is a link inside an archive, and those are not followed", error.location};
  } else if (skipped->why == Skipped::Why::broken_link) {
    error.message = "It is a symlink that leads nowhere";
  } else if (skipped->why == Skipped::Why::special && !skipped->entry.is_link()) {
    error.message = "It is a FIFO, socket or device, not a file";
  } else {
    error.cause = Cause::skipped;
    error.message = skipped->why == Skipped::Why::excluded
                        ? "The checkpoint needs it, but --exclude leaves it out"
                        : "It is behind a symlink that was not followed. See --follow-symlinks";
  }
  return error;
}

std::vector<Entry> Directory::take_files(const std::vector<std::string>& names) {
  return take_named(listing_.entries, names);
}

std::vector<std::unique_ptr<Directory>> Directory::take_subdirectories(const std::vector<std::string>& names) {
  return take_named(subdirectories_, names);
}

void Directory::follow_links_out_of_root() {
  if (!context_->options.follow_symlinks) return;
  for (const Skipped& link : skipped_) {
    if (link.why != Skipped::Why::link_to_directory || subdirectory(link.entry.name) != nullptr) continue;
    const std::string& target = link.entry.detail->link_target;
    if (is_within(target, context_->root) || is_within(context_->root, target)) continue;
    subdirectories_.insert(first_not_before(subdirectories_, link.entry.name), child(link.entry.name));
  }
}

}  // namespace ckptdb::storage
