#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "util/result.h"

// The headers of a tar, in the V7, ustar, GNU and pax forms.
namespace ckptdb::tar {

constexpr std::int64_t kBlockBytes = 512;

enum class Type : std::uint8_t { file, directory, link, hard_link, sparse_file, other };

struct Member {
  std::string name;
  std::string link_target;
  Type type = Type::file;
  std::int64_t offset = 0;  // Where its data starts. The tar may end before the data does.
  std::int64_t bytes = 0;
  std::int64_t modified_ns = 0;
};

// A tar has no signature, so this tests the checksum of its first header.
bool starts_like_tar(std::string_view head);

// Walks the headers. It reads only forwards, and steps over the members' data.
class Reader {
 public:
  // Gives `length` bytes from `offset` on, or fewer where the tar ends. The view lasts until the next call.
  using Fetch = std::function<Result<std::string_view>(std::int64_t offset, std::int64_t length)>;

  explicit Reader(Fetch fetch) : fetch_(std::move(fetch)) {}

  // Gives nothing at the mark that ends a tar. The error is Cause::truncated if the bytes end before that mark.
  Result<std::optional<Member>> next();

 private:
  Result<std::string_view> fetch_whole(std::int64_t length);
  Result<> check_end_mark();
  Result<> skip_sparse_map(std::string_view header);

  Fetch fetch_;
  std::int64_t offset_ = 0;
};

}  // namespace ckptdb::tar
