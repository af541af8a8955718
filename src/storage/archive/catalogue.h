#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "decode/tar/headers.h"
#include "storage/source.h"
#include "util/ranged_reader.h"

// What a tar or a zip holds, from its headers alone.
namespace ckptdb::archive {

// A member's name and its row take about 150 bytes of memory.
constexpr std::size_t kMostMembers = 100'000;
constexpr std::size_t kMostNameBytes = std::size_t{16} << 20;

struct Member {
  enum class Form : std::uint8_t { stored, deflated, directory, link, special, unsupported, cut_short };

  std::string path;  // It has no `.`, `..` or empty part. A directory's ends in a slash.
  std::string link_target{};
  Form form = Form::stored;
  bool is_hard_link = false;  // Its bytes are those of an earlier member, so it takes no room.
  std::uint32_t crc = 0;      // Only in a zip.
  std::int64_t offset = 0;    // In a tar, where the data starts. In a zip, where the local header does.
  std::int64_t bytes = 0;
  std::int64_t packed_bytes = 0;
  std::int64_t modified_ns = 0;
};

// Whether the same bytes would give the same error again.
inline bool is_about_content(Cause cause) {
  return cause == Cause::truncated || cause == Cause::corrupt || cause == Cause::limit;
}

class Catalogue {
 public:
  // Errors of storage are returned. Any other error becomes the `fault`, and the members before it are kept.
  static Result<Catalogue> of_zip(RangedReader& file);
  static Result<Catalogue> of_tar(tar::Reader& reader, const std::function<Result<>(const tar::Member&)>& on_member);

  // Shortens the member in which a tar ends too soon, so that it looks like any other file that is cut short.
  void end_at(std::int64_t size);

  // The members whose paths start with `prefix`, sorted as bytes.
  [[nodiscard]] std::span<const Member> starting_with(std::string_view prefix) const;
  [[nodiscard]] const Member* find(std::string_view path) const;

  [[nodiscard]] std::size_t memory_bytes() const { return (members_.capacity() * sizeof(Member)) + name_bytes_; }

  bool is_zip = false;
  std::optional<Error> fault;  // Why the members may not be all.
  std::string last_path;       // Of the last member that was read, which is where a fault struck.

 private:
  // A member whose name is absolute or has `..` is left out.
  Result<> add(std::string_view name, Member member);
  Result<> add_zip_members(RangedReader& file);
  Result<> add_by_local_headers(RangedReader& file);
  Result<Catalogue> finish(const Result<>& walk) &&;

  std::vector<Member> members_;
  std::size_t count_ = 0;
  std::size_t name_bytes_ = 0;
};

}  // namespace ckptdb::archive
