#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "db/connection/sqlite.h"

// What the index has at a location. "Within" includes the location itself, and "below" does not.
namespace ckptdb::db {

bool is_root(Connection& index, std::string_view location);
bool is_indexed_run(Connection& index, std::string_view location);
bool has_root_within(Connection& index, std::string_view location);
bool has_checkpoint_within(Connection& index, std::string_view location);
bool has_trash_within(Connection& index, std::string_view location);
bool has_checkpoint_below(Connection& index, std::string_view location);

// Looks for a root, a checkpoint, a folder or a problem.
bool has_anything_within(Connection& index, std::string_view location);

// A symlink, or a file whose pointer never had a target, that leads to a place where nothing is.
std::optional<std::string> new_pointer_to(Connection& index, std::string_view location);

// The runs are sorted by location.
std::vector<std::string> runs_below(Connection& index, std::string_view location);

// A file with several names, as one hard link or symlink shows it.
struct LinkedFile {
  std::string_view id;  // The same for all names of the file.
  std::int64_t disk_bytes;
  std::string_view target_directory;  // Empty for a hard link.
  std::int64_t bytes;
  std::int64_t names;  // How many hard links it has, or 0 if this is a symlink.
};

// Visits the linked files of the checkpoint or folder that is at exactly this location.
void for_each_linked_file_of(Connection& index, std::string_view location,
                             const std::function<void(const LinkedFile&)>& visit);

// Visits the linked files at or under `location`, or in the whole index if there is no location.
void for_each_linked_file(Connection& index, const std::optional<std::string>& location,
                          const std::function<void(const LinkedFile&)>& visit);

// The parts of storage that scans could not list. Any size that covers one of them is a lower bound.
struct ListingFailures {
  std::set<std::int64_t> checkpoint_ids;
  std::vector<std::string> other_locations;  // These belong to no checkpoint or run.
};

ListingFailures load_listing_failures(Connection& index);

// The compressed size of an item's tensors, for each role that has any. The item's own `stored_bytes` must be known.
std::map<std::string, std::int64_t> stored_bytes_by_role(Connection& index, std::int64_t item_id);

}  // namespace ckptdb::db
