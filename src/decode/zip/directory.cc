#include "decode/zip/directory.h"

#include <fmt/format.h>

#include <algorithm>
#include <chrono>
#include <optional>

#include "util/byte_cursor.h"
#include "util/human.h"
#include "util/utf8.h"

namespace ckptdb::zip {
namespace {

constexpr std::int64_t kEndRecordBytes = 22;
constexpr std::int64_t kLocatorBytes = 20;
constexpr std::int64_t kWideEndRecordBytes = 56;
constexpr std::int64_t kEntryBytes = 46;
constexpr std::int64_t kLocalHeaderBytes = 30;
constexpr std::int64_t kOverflowed = 0xffffffff;

struct Extent {
  std::uint64_t count = 0;
  std::int64_t bytes = 0;
  std::int64_t offset = 0;
};

tl::unexpected<Error> bad_directory(std::string_view why) {
  return fail(Cause::corrupt, fmt::format("The zip directory is corrupt: {}", why));
}

std::int64_t take_number(ByteCursor& cursor, std::size_t width) {
  return static_cast<std::int64_t>(cursor.little_endian(width));
}

// A comment of up to 64 KiB may follow the record, but seldom does.
Result<std::int64_t> find_end_record(RangedReader& file) {
  for (const std::int64_t reach : {kEndRecordBytes, kEndRecordBytes + 0xffff}) {
    const std::int64_t start = std::max<std::int64_t>(file.size() - reach, 0);
    const std::string_view tail = CKPTDB_TRY(file.up_to(start, reach));
    for (std::size_t at = tail.rfind("PK\5\6"); at != std::string_view::npos; at = tail.substr(0, at).rfind("PK\5\6")) {
      ByteCursor record(tail.substr(at));
      record.bytes(kEndRecordBytes - 2);
      record.bytes(record.little_endian(2));
      if (!record.failed()) return start + static_cast<std::int64_t>(at);
    }
  }
  return fail(Cause::truncated, "The file ends before its zip directory");
}

Result<std::optional<Extent>> read_wide_extent(RangedReader& file, std::int64_t end_record) {
  if (end_record < kLocatorBytes + kWideEndRecordBytes) return std::nullopt;
  ByteCursor locator(CKPTDB_TRY(file.read(end_record - kLocatorBytes, kLocatorBytes)));
  if (locator.bytes(4) != "PK\6\7") return std::nullopt;
  locator.bytes(4);
  const std::int64_t offset = take_number(locator, 8);
  if (offset < 0 || offset > end_record - kLocatorBytes - kWideEndRecordBytes) {
    return bad_directory("its zip64 record lies outside the file");
  }
  ByteCursor record(CKPTDB_TRY(file.read(offset, kWideEndRecordBytes)));
  if (record.bytes(4) != "PK\6\6") return bad_directory("its zip64 record is not where it should be");
  record.bytes(28);
  return Extent{record.little_endian(8), take_number(record, 8), take_number(record, 8)};
}

Result<Extent> read_extent(RangedReader& file, std::int64_t most_bytes) {
  const std::int64_t end_record = CKPTDB_TRY(find_end_record(file));
  ByteCursor record(CKPTDB_TRY(file.read(end_record, kEndRecordBytes)));
  record.bytes(10);
  const Extent narrow{record.little_endian(2), take_number(record, 4), take_number(record, 4)};
  const Extent extent = CKPTDB_TRY(read_wide_extent(file, end_record)).value_or(narrow);
  if (extent.offset < 0 || extent.bytes < 0 || extent.bytes > end_record - extent.offset) {
    return bad_directory("it lies outside the file");
  }
  if (extent.bytes > most_bytes) {
    return fail(Cause::limit, "The zip directory is over the limit of " + human_bytes(most_bytes));
  }
  if (extent.count > static_cast<std::uint64_t>(extent.bytes / kEntryBytes)) {
    return bad_directory("it counts more members than it holds");
  }
  return extent;
}

std::int64_t take_dos_time(ByteCursor& cursor) {
  const std::int64_t time = take_number(cursor, 2);
  const auto date = static_cast<unsigned>(cursor.little_endian(2));
  const std::chrono::sys_days day = std::chrono::year(1980 + static_cast<int>(date / 512)) /
                                    std::chrono::month(std::clamp(date / 32 % 16, 1U, 12U)) /
                                    std::chrono::day(std::max(date % 32, 1U));
  return (std::int64_t{day.time_since_epoch().count()} * 86400) + (time / 2048 * 3600) + (time / 32 % 64 * 60) +
         (time % 32 * 2);
}

// Extra field 1 holds only those numbers that did not fit in 32 bits.
bool read_extra_fields(Member& member, std::string_view extra_fields) {
  constexpr std::uint64_t kUnixTimes = 0x5455;
  for (ByteCursor fields(extra_fields); fields.remaining() >= 4;) {
    const std::uint64_t id = fields.little_endian(2);
    ByteCursor field(fields.bytes(fields.little_endian(2)));
    if (id == kUnixTimes && field.remaining() >= 5 && (field.byte() & 1U) != 0)
      member.modified_at = take_number(field, 4);
    if (id != 1) continue;
    for (std::int64_t* number : {&member.bytes, &member.packed_bytes, &member.header_offset}) {
      if (*number == kOverflowed) *number = take_number(field, 8);
    }
    if (field.failed()) return false;
  }
  return true;
}

// Takes the fields that an entry of the directory and a local header have in common. Returns the flags.
std::uint64_t take_common_fields(ByteCursor& header, Member& member) {
  const std::uint64_t flags = header.little_endian(2);
  member.is_encrypted = (flags & 1U) != 0;
  member.method = static_cast<Method>(header.little_endian(2));
  member.modified_at = take_dos_time(header);
  member.crc = static_cast<std::uint32_t>(header.little_endian(4));
  member.packed_bytes = take_number(header, 4);
  member.bytes = take_number(header, 4);
  return flags;
}

bool has_two_sizes(const Member& member) {
  return member.method == Method::stored && !member.is_encrypted && member.bytes != member.packed_bytes;
}

Result<Member> read_entry(ByteCursor& entry, std::int64_t directory_offset) {
  constexpr std::uint64_t kSymlinkMode = 0xa;
  if (entry.bytes(4) != "PK\1\2") return bad_directory("an entry has no signature");
  entry.bytes(4);
  Member member;
  take_common_fields(entry, member);
  const std::uint64_t name_bytes = entry.little_endian(2);
  const std::uint64_t extra_bytes = entry.little_endian(2);
  const std::uint64_t comment_bytes = entry.little_endian(2);
  entry.bytes(4);
  member.is_link = entry.little_endian(4) >> 28U == kSymlinkMode;
  member.header_offset = take_number(entry, 4);
  member.name = entry.bytes(name_bytes);
  const bool is_widened = read_extra_fields(member, entry.bytes(extra_bytes));
  entry.bytes(comment_bytes);
  if (entry.failed() || !is_widened) return bad_directory("an entry is cut short");

  const bool fits = member.header_offset >= 0 && member.bytes >= 0 && member.packed_bytes >= 0 &&
                    member.header_offset <= directory_offset - kLocalHeaderBytes &&
                    member.packed_bytes <= directory_offset - kLocalHeaderBytes - member.header_offset;
  if (!fits) return bad_directory(fmt::format("the member {} lies outside the file", escape_bytes(member.name)));
  if (has_two_sizes(member)) {
    return bad_directory(fmt::format("the member {} has two different sizes", escape_bytes(member.name)));
  }
  return member;
}

}  // namespace

Result<Directory> read_directory(RangedReader& file, std::int64_t most_bytes) {
  const Extent extent = CKPTDB_TRY(read_extent(file, most_bytes));
  Directory directory{.text = Buffer(CKPTDB_TRY(file.read(extent.offset, extent.bytes)))};
  directory.members.reserve(extent.count);
  for (ByteCursor entries(directory.text.view()); entries.remaining() > 0;) {
    directory.members.push_back(CKPTDB_TRY(read_entry(entries, extent.offset)));
  }
  // Some writers let a 16-bit count wrap around.
  if (directory.members.size() < extent.count) return bad_directory("it counts more members than it holds");
  return directory;
}

Result<LocalHeader> read_local_header(RangedReader& file, std::int64_t offset) {
  ByteCursor header(CKPTDB_TRY(file.read(offset, kLocalHeaderBytes)));
  if (!starts_like_zip(header.bytes(8))) {
    return fail(Cause::corrupt, fmt::format("No zip member starts at byte {}", offset));
  }
  const auto method = static_cast<Method>(header.little_endian(2));
  header.bytes(16);
  const std::int64_t name_bytes = take_number(header, 2);
  const std::int64_t extra_bytes = take_number(header, 2);
  const std::string_view name = CKPTDB_TRY(file.read(offset + kLocalHeaderBytes, name_bytes));
  return LocalHeader{std::string(name), method, offset + kLocalHeaderBytes + name_bytes + extra_bytes};
}

Result<LocalMember> read_local_member(RangedReader& file, std::int64_t offset) {
  constexpr std::uint64_t kSizesFollow = 8;
  LocalMember local{.member = {.header_offset = offset}};
  local.data_offset = CKPTDB_TRY(read_local_header(file, offset)).data_offset;
  ByteCursor header(CKPTDB_TRY(file.read(offset, local.data_offset - offset)));
  header.bytes(6);
  local.has_sizes = (take_common_fields(header, local.member) & kSizesFollow) == 0;
  const std::uint64_t name_bytes = header.little_endian(2);
  header.bytes(2);
  local.member.name = header.bytes(name_bytes);
  if (!read_extra_fields(local.member, header.rest()) || local.member.bytes < 0 || local.member.packed_bytes < 0 ||
      (local.has_sizes && has_two_sizes(local.member))) {
    return fail(Cause::corrupt, fmt::format("The zip member at byte {} has impossible sizes", offset));
  }
  return local;
}

Result<std::int64_t> data_offset(RangedReader& file, const Member& member) {
  const LocalHeader header = CKPTDB_TRY(read_local_header(file, member.header_offset));
  if (header.name != member.name) {
    return bad_directory(fmt::format("the member {} is not where it should be", escape_bytes(member.name)));
  }
  CKPTDB_TRY(file.require(header.data_offset, member.packed_bytes));
  return header.data_offset;
}

}  // namespace ckptdb::zip
