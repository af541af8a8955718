#pragma once

#include <span>
#include <string>
#include <vector>

#include "storage/bucket/store.h"

// Where to cut a long listing so that its parts can be fetched side by side. Keys are spread far too unevenly to cut
// at even steps, so the cuts come from names that exist. A poor cut costs a request, never a key.
namespace ckptdb::bucket {

// A directory whose remaining subdirectories could be shared out.
struct Fork {
  std::string prefix;
  std::size_t children_per_part;  // So that a part is likely to fill several pages.
};

// The directories from `root` down that hold all of `page`, outermost first, less those that a listing which stops at
// `end` (empty for never) has no later subdirectory of. `page` is sorted and not empty.
std::vector<Fork> forks_of(std::span<const Object> page, std::string_view root, std::string_view end);

// Cuts between the subdirectories of a fork, given those that are listed after the key `after`.
std::vector<std::string> cuts_between(const Fork& fork, std::string_view after,
                                      std::vector<std::string> subdirectories);

// For a page of the files of one directory, where no subdirectory helps: cuts that count on through the characters
// that the names use.
std::vector<std::string> cuts_among_files(std::span<const Object> page);

// At most `count` of `cuts`, evenly spread.
std::vector<std::string> thin_out(std::vector<std::string> cuts, std::size_t count);

}  // namespace ckptdb::bucket
