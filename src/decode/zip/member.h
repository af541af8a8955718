#pragma once

#include <cstdint>
#include <functional>
#include <string_view>

#include "decode/zip/directory.h"

// The data of a zip's members, stored or deflated. Any other method gives Cause::unsupported.
namespace ckptdb::zip {

// A member's first `most_bytes`, or all of it if it is shorter. Its CRC is not checked.
Result<Buffer> read_member(RangedReader& file, const Member& member, std::int64_t most_bytes);

// The same without a directory, where the member's end is unknown. The result of a stored member may go on into the
// next ones, and that of a file that is cut short ends where the file does.
Result<Buffer> read_member(RangedReader& file, const LocalHeader& header, std::int64_t most_bytes);

using Sink = std::function<Result<>(std::string_view piece)>;

// Passes all of a member to `sink` in order, and then checks its length and its CRC. A CRC of 0 is not checked, because
// PyTorch can be told to leave it out.
Result<> stream_member(RangedReader& file, const Member& member, const Sink& sink);

// The CRC-32 of zip and zlib. `so_far` is that of the bytes before these.
std::uint32_t crc32(std::string_view bytes, std::uint32_t so_far = 0);

}  // namespace ckptdb::zip
