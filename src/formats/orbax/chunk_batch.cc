#include "formats/orbax/chunk_batch.h"

#include <fmt/core.h>

#include <algorithm>
#include <span>

#include "decode/zarr/chunk_check.h"
#include "util/limits.h"

namespace ckptdb::orbax {
namespace {

std::pair<std::string_view, std::int64_t> position_of(const StoredChunk& chunk) {
  return {chunk.file ? std::string_view(chunk.file->location()) : std::string_view(), chunk.offset};
}

// The piece of a file that was read last.
class FileWindow {
 public:
  explicit FileWindow(std::int64_t piece_bytes) : piece_bytes_(piece_bytes) {}

  // `ahead` starts with the chunk to read from, and goes on with those that will be asked for next.
  Result<std::string_view> read(std::span<const StoredChunk> ahead, std::int64_t offset, std::int64_t length) {
    const StoredChunk& chunk = ahead.front();
    if (!chunk.file) return std::string_view(chunk.inline_bytes).substr(offset, length);
    const std::int64_t at = chunk.offset + offset;
    if (file_ != &chunk.file->entry() || at < start_ || at - start_ >= std::ssize(bytes_.view())) {
      // A shard is read from its end first, so a small one is fetched whole.
      const std::int64_t start = chunk.length <= piece_bytes_ ? chunk.offset : at;
      bytes_ = CKPTDB_TRY(chunk.file->read(start, std::min(piece_bytes_, end_of_neighbours(ahead, start) - start)));
      file_ = &chunk.file->entry();
      start_ = start;
    }
    return bytes_.view().substr(at - start_, length);
  }

 private:
  [[nodiscard]] std::int64_t end_of_neighbours(std::span<const StoredChunk> ahead, std::int64_t start) const {
    constexpr std::int64_t kWidestGap = 64 * limits::kKiB;
    std::int64_t end = ahead.front().offset + ahead.front().length;
    for (const StoredChunk& next : ahead.subspan(1)) {
      const bool is_near = &next.file->entry() == &ahead.front().file->entry() && next.offset - end <= kWidestGap;
      if (!is_near || next.offset + next.length - start > piece_bytes_) break;
      end = std::max(end, next.offset + next.length);
    }
    return end;
  }

  std::int64_t piece_bytes_;
  const storage::Entry* file_ = nullptr;
  std::int64_t start_ = 0;
  Buffer bytes_;
};

}  // namespace

void check_batch(std::vector<StoredChunk> chunks, const std::string& item, formats::DataCheck& check) {
  std::sort(chunks.begin(), chunks.end(), [](const auto& a, const auto& b) { return position_of(a) < position_of(b); });
  FileWindow window(check.piece_bytes());
  zarr::ChunkChecker checker;
  for (std::span<const StoredChunk> ahead = chunks; !ahead.empty(); ahead = ahead.subspan(1)) {
    const StoredChunk& chunk = ahead.front();
    Result<> decoded = checker.check(*chunk.codecs, chunk.length, [&](std::int64_t offset, std::int64_t length) {
      Result<std::string_view> piece = window.read(ahead, offset, length);
      if (piece) check.count_bytes(std::ssize(*piece));
      return piece;
    });
    if (decoded || decoded.error().cause == Cause::corrupt) check.count_chunks(1);
    if (decoded) continue;
    Error& error = decoded.error();
    if (error.cause == Cause::corrupt)
      error.message = fmt::format("The chunk {} is corrupt: {}", chunk.key, error.message);
    if (error.location.empty()) error.location = chunk.file ? chunk.file->location() : item;
    check.report(error);
  }
}

}  // namespace ckptdb::orbax
