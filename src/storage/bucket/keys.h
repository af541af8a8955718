#pragma once

#include <string>
#include <string_view>

#include "storage/bucket/store.h"
#include "storage/source.h"

// How flat keys are read as directories. A prefix is empty or ends in a slash.
namespace ckptdb::bucket {

// Hadoop and EMR mark the directory `a` with an object named `a_$folder$`.
constexpr std::string_view kFolderSuffix = "_$folder$";

// The least key that sorts after all those under `prefix`, which is not empty.
std::string key_past(std::string_view prefix);

// The subdirectory of `prefix` that holds `key`, as a prefix. Empty if the key is directly in `prefix`, or if what
// follows `prefix` is a name that no directory can have: nothing, `.` or `..`.
std::string_view subdirectory_of(std::string_view key, std::string_view prefix);

storage::Entry file_entry(std::string_view name, const Object& object);

// Collects the entries of one directory.
class ListingBuilder {
 public:
  explicit ListingBuilder(std::string prefix) : prefix_(std::move(prefix)) {}

  // Takes any key under the prefix, in any order. A key such as `a//b` or `a/../b` becomes a file in `a` that is named
  // by all the rest, so that its bytes count and no path leads out of `a`.
  void add(const Object& object);

  // False if no key at all was added.
  [[nodiscard]] bool exists() const { return exists_; }

  storage::Listing finish();

 private:
  void add_directory(std::string_view name);

  const std::string prefix_;
  bool exists_ = false;
  storage::Listing listing_;
};

}  // namespace ckptdb::bucket
