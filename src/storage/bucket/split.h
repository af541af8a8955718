#pragma once

#include <span>
#include <string>
#include <vector>

#include "storage/bucket/store.h"

// Where to cut a long listing so that its parts can be fetched side by side. Keys are spread far too unevenly to cut
// at even steps, so the cuts come from names that exist. A poor cut wastes a request, but loses no key.
namespace ckptdb::bucket {

// A directory whose remaining subdirectories could be shared out.
struct Fork {
  std::string prefix;
  std::size_t children_per_part;  // So that a part is likely to fill several pages.
};

// Returns the directories from `root` down that hold all of `page`, outermost first. A directory is left out if none of
// its later subdirectories can come before `end`, which is empty for no end. `page` is sorted and not empty.
std::vector<Fork> forks_of(std::span<const Object> page, std::string_view root, std::string_view end);

// Cuts between the subdirectories of a fork, given those that are listed after the key `after`.
std::vector<std::string> cuts_between(const Fork& fork, std::string_view after,
                                      std::vector<std::string> subdirectories);

// Returns cuts for a page that holds only the files of one directory. They are made by stepping one character of the
// last name through the characters that the names use.
std::vector<std::string> cuts_among_files(std::span<const Object> page);

// At most `count` of `cuts`, evenly spread.
std::vector<std::string> thin_out(std::vector<std::string> cuts, std::size_t count);

}  // namespace ckptdb::bucket
