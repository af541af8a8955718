#pragma once

#include <cstdint>
#include <string_view>

#include "util/hash.h"
#include "util/text.h"

// What `ckptdb` and `ckptdb-prune` must agree on. A run's trash has a batch for each time that a plan was applied, and
// a batch has what was moved, under its path from the run: RUN/.ckptdb-trash/2026-04-12T021700Z/checkpoint-20.
namespace ckptdb::model {

constexpr std::string_view kTrashName = ".ckptdb-trash";

// Whether a location is a run's trash, or lies in one.
inline bool is_in_trash(std::string_view location) { return contains(std::string(location) + "/", "/.ckptdb-trash/"); }

// A trash would disturb some frameworks, and then lies in the directory above their run. Such a batch holds the run's
// directory, and its name ends in this.
constexpr std::string_view kBatchOfRunBelow = "-below";

// The names of a batch's own files start with this.
constexpr std::string_view kBatchFilePrefix = ".ckptdb-";

// Identifies the regular files at or under a path. A rename does not change it.
struct FileStamp {
  std::uint64_t sum = 0;

  // `name` is the file's path from the stamped one, as relative_to() gives it.
  void add(std::string_view name, std::int64_t size, std::int64_t modified_ns) {
    sum += Hasher().add(name).add(size).add(modified_ns).finish().low;
  }

  [[nodiscard]] std::string text() const { return short_hex({sum, sum}); }
};

}  // namespace ckptdb::model
