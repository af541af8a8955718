#include "formats/orbax/chunk_batch.h"

#include <fmt/format.h>

#include <algorithm>
#include <span>

#include "formats/file_window.h"

namespace ckptdb::orbax {
namespace {

std::pair<std::string_view, std::int64_t> position_of(const StoredChunk& chunk) {
  return {chunk.file ? std::string_view(chunk.file->location()) : std::string_view(), chunk.offset};
}

// `ahead` starts with the chunk to read from, and goes on with those that will be asked for next.
formats::FileWindow::Neighbourhood neighbourhood_of(std::span<const StoredChunk> ahead, std::int64_t at,
                                                    std::int64_t piece_bytes) {
  const StoredChunk& chunk = ahead.front();
  // A shard is read from its end first, so a small one is fetched whole.
  const std::int64_t start = chunk.length <= piece_bytes ? chunk.offset : at;
  std::int64_t end = chunk.offset + chunk.length;
  for (const StoredChunk& next : ahead.subspan(1)) {
    const bool is_near = &next.file->entry() == &chunk.file->entry() && next.offset - end <= formats::kWidestGap;
    if (!is_near || next.offset + next.length - start > piece_bytes) break;
    end = std::max(end, next.offset + next.length);
  }
  return {start, end};
}

}  // namespace

void read_batch(std::vector<StoredChunk> chunks, const std::string& item, formats::DataCheck& check) {
  std::sort(chunks.begin(), chunks.end(), [](const auto& a, const auto& b) { return position_of(a) < position_of(b); });
  formats::FileWindow window(check);
  zarr::ChunkReader reader;
  for (std::span<const StoredChunk> ahead = chunks; !ahead.empty(); ahead = ahead.subspan(1)) {
    const StoredChunk& chunk = ahead.front();
    const auto read = [&](std::int64_t offset, std::int64_t length) -> Result<std::string_view> {
      if (!chunk.file) {
        check.count_bytes(length);
        return std::string_view(chunk.inline_bytes).substr(offset, length);
      }
      const std::int64_t at = chunk.offset + offset;
      const bool is_held = window.holds(*chunk.file, at);
      return window.read(
          *chunk.file, at, length,
          is_held ? formats::FileWindow::Neighbourhood() : neighbourhood_of(ahead, at, check.piece_bytes()));
    };
    const std::optional<zarr::Destination>& destination = chunk.array->destination;
    Result<> decoded = reader.decode(
        *chunk.array->codecs, {chunk.length, destination ? &*destination : nullptr, chunk.origin, chunk.part}, read);
    if (chunk.part.number == 0 && (decoded || decoded.error().cause == Cause::corrupt)) check.count_chunks(1);
    if (decoded) continue;
    Error& error = decoded.error();
    if (error.cause == Cause::corrupt)
      error.message = fmt::format("The chunk {} is corrupt: {}", chunk.key, error.message);
    if (error.location.empty()) error.location = chunk.file ? chunk.file->location() : item;
    check.report(error);
  }
}

}  // namespace ckptdb::orbax
