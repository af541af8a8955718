#pragma once

#include <cstdint>
#include <span>

#include "storage/source.h"
#include "util/hash.h"

namespace ckptdb::archive {

// Reads any range of a zip's deflated member. The process keeps a bounded number of points from which inflating can go
// on, so reads in order inflate the member once, and a step back costs a small part of it.
struct DeflatedMember {
  Hash identity;        // Of the member, in the zip as it is now.
  std::int64_t offset;  // Where the packed bytes start in the zip.
  std::int64_t packed_bytes;
  std::int64_t bytes;

  // Safe on any thread. An error about the data names no file.
  Result<> read(const storage::File& zip, std::int64_t start, std::span<char> out) const;
};

}  // namespace ckptdb::archive
