#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "util/ranged_reader.h"

// The structure of a zip or zip64 archive.
namespace ckptdb::zip {

constexpr std::int64_t kMostDirectoryBytes = std::int64_t{256} << 20;

// A number that is not listed here is a method that ckptdb does not unpack.
// NOLINTNEXTLINE(performance-enum-size): the field has 16 bits.
enum class Method : std::uint16_t { stored = 0, deflated = 8 };

struct Member {
  std::string_view name;
  Method method = Method::stored;
  bool is_encrypted = false;
  bool is_link = false;
  std::uint32_t crc = 0;
  std::int64_t bytes = 0;
  std::int64_t packed_bytes = 0;
  std::int64_t header_offset = 0;
  std::int64_t modified_at = 0;  // In seconds. Without Unix's extra field, the writer's local time is taken for UTC.
};

struct Directory {
  std::vector<Member> members;  // In the directory's order. Each lies within the file.
  Buffer text;                  // Owns the names.
};

// What stands before a member's data.
struct LocalHeader {
  std::string name;
  Method method = Method::stored;
  std::int64_t data_offset = 0;
};

// A member as its local header alone describes it. Its name lasts until the next read of the file.
struct LocalMember {
  Member member;
  std::int64_t data_offset = 0;
  bool has_sizes = true;  // A writer that cannot seek states them only after the data.
};

inline bool starts_like_zip(std::string_view head) { return head.starts_with("PK\3\4"); }

// Reads from the end of the file. The error is Cause::truncated if no directory is there.
Result<Directory> read_directory(RangedReader& file, std::int64_t most_bytes = kMostDirectoryBytes);

// Needs no directory, so it also works on a file that is cut short.
Result<LocalHeader> read_local_header(RangedReader& file, std::int64_t offset);
Result<LocalMember> read_local_member(RangedReader& file, std::int64_t offset);

// Where a member's packed bytes start. They all lie within the file.
Result<std::int64_t> data_offset(RangedReader& file, const Member& member);

}  // namespace ckptdb::zip
