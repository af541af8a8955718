#include <fmt/format.h>

#include <optional>

#include "decode/logs/event.h"
#include "decode/logs/log.h"
#include "decode/logs/state.h"
#include "decode/tensorflow/checksum.h"
#include "util/byte_cursor.h"
#include "util/lfs.h"
#include "util/limits.h"

namespace ckptdb::logs {
namespace {

// A record is its length, a checksum of that, the event, and a checksum of the event.
constexpr std::int64_t kLengthBytes = 8;
constexpr std::int64_t kChecksumBytes = 4;
constexpr std::int64_t kHeadBytes = kLengthBytes + kChecksumBytes;

// A larger record is read only if it has a scalar, which lets us step over images.
constexpr std::int64_t kAlwaysReadBytes = 16 * limits::kKiB;
constexpr std::int64_t kLargestRecordBytes = 64 * limits::kMiB;

// Whether the first `length` bytes are followed by their checksum.
bool is_checked(std::string_view bytes, std::size_t length) {
  const std::uint32_t masked = tensorflow::masked(tensorflow::crc32c(bytes.substr(0, length)));
  return masked == ByteCursor(bytes.substr(length)).little_endian(kChecksumBytes);
}

class EventFile {
 public:
  EventFile(const Input& input, Sink& sink) : sink_(sink), size_(input.size), window_(input), events_(sink) {}

  Result<Found> read() && {
    std::int64_t at = 0;
    resume(sink_, at, events_, first_fault_);
    while (size_ - at >= kHeadBytes + kChecksumBytes) {
      const std::string_view head = CKPTDB_TRY(window_.at(at, kHeadBytes));
      if (!is_checked(head, kLengthBytes)) {
        if (at == 0 && is_lfs_pointer(head)) return fail_as_lfs_pointer();
        return fail(Cause::corrupt,
                    fmt::format("The record at byte {} has a damaged length, so the rest of the file is left out", at));
      }
      const std::uint64_t length = ByteCursor(head).little_endian(kLengthBytes);
      if (length > static_cast<std::uint64_t>(size_ - at - kHeadBytes - kChecksumBytes)) break;
      CKPTDB_TRY(read_record(at, static_cast<std::int64_t>(length)));
      at += kHeadBytes + static_cast<std::int64_t>(length) + kChecksumBytes;
    }
    pause(sink_, at, events_, first_fault_);
    if (first_fault_) return fail(*first_fault_);
    return Found::log;
  }

 private:
  Result<> read_record(std::int64_t at, std::int64_t length) {
    const std::int64_t begin = at + kHeadBytes;
    if (length > kAlwaysReadBytes && !CKPTDB_TRY(events_.has_scalar(window_, begin, begin + length))) return {};
    if (length > kLargestRecordBytes) return skip(Cause::limit, at, "is over the limit of 64 MiB");
    const std::string_view bytes = CKPTDB_TRY(window_.at(begin, length + kChecksumBytes));
    if (!is_checked(bytes, length)) return skip(Cause::corrupt, at, "fails its checksum");
    if (!events_.parse(bytes.substr(0, length))) return skip(Cause::corrupt, at, "is not an event");
    return {};
  }

  Result<> skip(Cause cause, std::int64_t at, std::string_view reason) {
    if (!first_fault_) first_fault_ = {cause, fmt::format("The record at byte {} {}, and is left out", at, reason)};
    return {};
  }

  const Sink& sink_;
  std::int64_t size_;
  Window window_;
  EventParser events_;
  std::optional<Error> first_fault_;
};

}  // namespace

Result<Found> read_events(const Input& input, Sink& sink) { return EventFile(input, sink).read(); }

}  // namespace ckptdb::logs
