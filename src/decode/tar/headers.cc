#include "decode/tar/headers.h"

#include <fmt/format.h>

#include <algorithm>

#include "util/checked.h"
#include "util/clock.h"
#include "util/text.h"

namespace ckptdb::tar {
namespace {

constexpr std::int64_t kMostExtensionBytes = std::int64_t{1} << 20;
constexpr int kMostExtensions = 16;
constexpr std::int64_t kMostBytes = std::int64_t{1} << 60;

// What the headers before a member's own say about it.
struct Overrides {
  std::optional<std::string> name;
  std::optional<std::string> link_target;
  std::optional<std::string> sparse_name;
  Amount bytes;
  Amount modified_ns;
  bool is_sparse = false;
};

std::string_view text_in(std::string_view field) { return field.substr(0, field.find('\0')); }

bool is_blank(std::string_view block) { return block.find_first_not_of('\0') == std::string_view::npos; }

// GNU tar writes a number in base 256 if it is too large for octal digits.
Amount number_in(std::string_view field) {
  Amount number = 0;
  if (field.front() == '\x80') {
    for (const unsigned char byte : field.substr(1)) number = plus(times(number, 256), byte);
    return number;
  }
  for (const char digit : trimmed(text_in(field))) {
    if (digit < '0' || digit > '7') return std::nullopt;
    number = plus(times(number, 8), digit - '0');
  }
  return number;
}

// Some old writers summed signed bytes.
bool has_valid_checksum(std::string_view header) {
  constexpr std::size_t kStart = 148;
  constexpr std::size_t kLength = 8;
  std::int64_t sum = 0;
  std::int64_t high_bytes = 0;
  for (std::size_t i = 0; i < header.size(); ++i) {
    const auto byte = static_cast<unsigned char>(i >= kStart && i < kStart + kLength ? ' ' : header[i]);
    sum += byte;
    high_bytes += byte / 128;
  }
  const Amount stated = number_in(header.substr(kStart, kLength));
  return stated == sum || stated == sum - (256 * high_bytes);
}

Amount nanoseconds_in(std::string_view seconds) {
  const std::size_t dot = std::min(seconds.find('.'), seconds.size());
  std::string fraction(seconds.substr(std::min(dot + 1, seconds.size()), 9));
  fraction.resize(9, '0');
  return plus(times(parse_digits(seconds.substr(0, dot)), kNanosecondsPerSecond), parse_digits(fraction));
}

// Each record is `LENGTH KEY=VALUE\n`, where the length counts the whole record.
bool read_pax_records(std::string_view records, Overrides& overrides) {
  while (!records.empty() && records.front() != '\0') {
    const std::string_view digits = leading_digits(records);
    const std::int64_t length = parse_digits(digits).value_or(0);
    if (length < std::ssize(digits) + 3 || length > std::ssize(records)) return false;
    const std::string_view record = records.substr(digits.size() + 1, length - digits.size() - 2);
    records.remove_prefix(length);
    const std::string_view key = record.substr(0, record.find('='));
    const std::string_view value = record.substr(std::min(key.size() + 1, record.size()));
    if (key == "path") overrides.name = value;
    if (key == "linkpath") overrides.link_target = value;
    if (key == "mtime") overrides.modified_ns = nanoseconds_in(value);
    if (key == "GNU.sparse.name") overrides.sparse_name = value;
    if (key == "size") overrides.bytes = parse_digits(value).value_or(-1);
    overrides.is_sparse |= key.starts_with("GNU.sparse.");
  }
  return true;
}

bool read_extension(char flag, std::string_view data, Overrides& overrides) {
  if (flag == 'L') overrides.name = text_in(data);
  if (flag == 'K') overrides.link_target = text_in(data);
  return (flag != 'x' && flag != 'X') || read_pax_records(data, overrides);
}

Type type_of(char flag, std::string_view name, bool is_sparse) {
  if (flag == '1') return Type::hard_link;
  if (flag == '2') return Type::link;
  if (flag == '5' || flag == 'D' || name.ends_with('/')) return Type::directory;
  if (flag == 'S' || is_sparse) return Type::sparse_file;
  return flag == '0' || flag == '\0' || flag == '7' ? Type::file : Type::other;
}

// Only the ustar form has a prefix. GNU tar keeps times in the same place.
std::string name_in(std::string_view header) {
  const std::string_view name = text_in(header.substr(0, 100));
  const std::string_view prefix = text_in(header.substr(257, 6)) == "ustar" ? text_in(header.substr(345, 155)) : "";
  return prefix.empty() ? std::string(name) : fmt::format("{}/{}", prefix, name);
}

Member member_of(std::string_view header, std::int64_t bytes, const Overrides& overrides) {
  const char flag = header[156];
  Member member{.name = overrides.sparse_name.value_or(overrides.name.value_or(name_in(header))),
                .link_target = overrides.link_target.value_or(std::string(text_in(header.substr(157, 100))))};
  member.type = type_of(flag, member.name, overrides.is_sparse);
  // No data follows a link, a device, a directory or a FIFO, whatever size its header states.
  member.bytes = flag >= '1' && flag <= '6' ? 0 : bytes;
  member.modified_ns =
      overrides.modified_ns.value_or(times(number_in(header.substr(136, 12)), kNanosecondsPerSecond).value_or(0));
  return member;
}

std::int64_t padded(std::int64_t bytes) { return (bytes + kBlockBytes - 1) / kBlockBytes * kBlockBytes; }

tl::unexpected<Error> bad_header(std::int64_t offset, std::string_view why) {
  return fail(Cause::corrupt, fmt::format("The tar header at byte {} {}", offset, why));
}

}  // namespace

bool starts_like_tar(std::string_view head) {
  return std::ssize(head) >= kBlockBytes && has_valid_checksum(head.substr(0, kBlockBytes));
}

Result<std::string_view> Reader::fetch_whole(std::int64_t length) {
  const std::string_view bytes = CKPTDB_TRY(fetch_(offset_, length));
  if (std::ssize(bytes) < length) return fail(Cause::truncated, "The tar is cut short");
  offset_ += padded(length);
  return bytes;
}

// The mark is two blank blocks. One alone with more after it is a header that has been wiped.
Result<> Reader::check_end_mark() {
  if (is_blank(CKPTDB_TRY(fetch_(offset_, kBlockBytes)))) return {};
  return bad_header(offset_ - kBlockBytes, "is blank");
}

// In GNU's old form, the map of a sparse file may go on in further blocks.
Result<> Reader::skip_sparse_map(std::string_view header) {
  for (bool goes_on = header[156] == 'S' && header[482] != 0; goes_on;) {
    goes_on = CKPTDB_TRY(fetch_whole(kBlockBytes))[504] != 0;
  }
  return {};
}

Result<std::optional<Member>> Reader::next() {
  Overrides overrides;
  for (int extensions = 0; extensions <= kMostExtensions; ++extensions) {
    const std::int64_t start = offset_;
    const std::string header(CKPTDB_TRY(fetch_whole(kBlockBytes)));
    if (is_blank(header)) return check_end_mark().map([] { return std::optional<Member>(); });
    if (!has_valid_checksum(header)) return bad_header(start, "fails its checksum");
    const bool is_extension = contains("LKxXg", header.substr(156, 1));
    const std::int64_t stated = number_in(header.substr(124, 12)).value_or(-1);
    const std::int64_t bytes = is_extension ? stated : overrides.bytes.value_or(stated);
    if (bytes < 0 || bytes > (is_extension ? kMostExtensionBytes : kMostBytes - offset_)) {
      return bad_header(start, "has an impossible size");
    }
    if (!is_extension) {
      CKPTDB_TRY(skip_sparse_map(header));
      Member member = member_of(header, bytes, overrides);
      member.offset = offset_;
      offset_ += padded(member.bytes);
      return member;
    }
    if (!read_extension(header[156], CKPTDB_TRY(fetch_whole(bytes)), overrides)) {
      return bad_header(start, "has a pax record that does not parse");
    }
  }
  return bad_header(offset_, "follows too many extended headers");
}

}  // namespace ckptdb::tar
