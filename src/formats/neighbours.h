#pragma once

#include <algorithm>
#include <string_view>

#include "formats/format.h"
#include "util/location.h"

// For an item whose first file names its other files.
namespace ckptdb::formats {

// The directory that holds the item's file. It may not have been listed yet.
inline storage::Directory& directory_of(const ItemPlace& place) {
  return place.beside != nullptr ? *place.beside : *place.around;
}

// Null unless the item has a part of this name. Parts are sorted by name.
inline const storage::File* part_named(const ItemPlace& place, std::string_view name) {
  const auto name_of_part = [](const storage::File& part) { return std::string_view(part.entry().name); };
  const auto found = std::ranges::lower_bound(place.parts, name, {}, name_of_part);
  return found != place.parts.end() && name_of_part(*found) == name ? &*found : nullptr;
}

// `path` starts at the item's directory, which is listed only for a file that is not one of the item's parts.
inline Result<storage::File> find_neighbour(const ItemPlace& place, std::string_view path) {
  const storage::File* part = part_named(place, path);
  return part != nullptr ? *part : directory_of(place).find(path);
}

}  // namespace ckptdb::formats
