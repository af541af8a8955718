#include "decode/zarr/blosc.h"

#include <blosc.h>
#include <dlfcn.h>

#include <algorithm>
#include <string>
#include <vector>

#include "util/byte_cursor.h"
#include "util/limits.h"

namespace ckptdb::zarr {
namespace {

// c-blosc chooses blocks of 2 MiB at most, and a user may ask for others.
constexpr std::size_t kMostBloscBlockBytes = 16 * limits::kMiB;
constexpr std::size_t kMostBloscBlocks = 1U << 20U;

decltype(&blosc_decompress_ctx) blosc_decompress() {
  static void* const library = ::dlopen("libblosc.so.1", RTLD_NOW | RTLD_LOCAL);
  static void* const function = library != nullptr ? ::dlsym(library, "blosc_decompress_ctx") : nullptr;
  return reinterpret_cast<decltype(&blosc_decompress_ctx)>(function);
}

// A frame is a header, the offset of each block, and the blocks in any order. c-blosc decodes only whole frames, so
// each block is given to it as a frame of its own.
class BloscDecoder final : public Decoder {
 public:
  explicit BloscDecoder(std::unique_ptr<Decoder> next) : next_(std::move(next)) {}

  Result<> write(std::string_view piece) override {
    frame_.held += piece;
    if (frame_.header.empty()) {
      if (frame_.held.size() < kHeaderBytes) return {};
      CKPTDB_TRY(read_header());
    }
    if (seen() > frame_.length) return fail(Cause::corrupt, "it goes on after its Blosc data");
    if ((frame_.header[2] & BLOSC_MEMCPYED) != 0) {
      drop_before(kHeaderBytes);
      CKPTDB_TRY(next_->write(frame_.held));
      drop_before(seen());
      return {};
    }
    if (frame_.blocks.empty() && seen() >= table_end()) CKPTDB_TRY(read_table());
    for (; frame_.done < frame_.blocks.size() && frame_.blocks[frame_.done].end <= seen(); ++frame_.done) {
      CKPTDB_TRY(decode_block(frame_.blocks[frame_.done]));
    }
    if (frame_.done < frame_.blocks.size()) drop_before(frame_.blocks[frame_.done].needed_from);
    return {};
  }

  Result<> finish() override {
    if (frame_.header.empty() || seen() < frame_.length) return fail(Cause::corrupt, "its Blosc data ends too soon");
    frame_ = {};
    return next_->finish();
  }

 private:
  static constexpr std::size_t kHeaderBytes = BLOSC_MIN_HEADER_LENGTH;

  struct Block {
    std::size_t start;
    std::size_t end;
    std::size_t needed_from;  // The lowest start of this block and those after it.
  };

  struct Frame {
    std::string header;
    std::size_t decoded_bytes = 0;
    std::size_t block_bytes = 0;
    std::size_t length = 0;
    std::vector<Block> blocks;
    std::size_t done = 0;
    std::string held;  // The frame's bytes from `held_from` on.
    std::size_t held_from = 0;
  };

  static tl::unexpected<Error> invalid() { return fail(Cause::corrupt, "it is not valid Blosc data"); }

  [[nodiscard]] std::size_t seen() const { return frame_.held_from + frame_.held.size(); }
  [[nodiscard]] std::size_t block_count() const {
    return (frame_.decoded_bytes + frame_.block_bytes - 1) / frame_.block_bytes;
  }
  [[nodiscard]] std::size_t table_end() const { return kHeaderBytes + 4 * block_count(); }

  void drop_before(std::size_t offset) {
    const std::size_t count = std::clamp(offset, frame_.held_from, seen()) - frame_.held_from;
    frame_.held.erase(0, count);
    frame_.held_from += count;
  }

  Result<> read_header() {
    frame_.header = frame_.held.substr(0, kHeaderBytes);
    ByteCursor in(std::string_view(frame_.header).substr(4));
    frame_.decoded_bytes = in.little_endian(4);
    frame_.block_bytes = in.little_endian(4);
    frame_.length = in.little_endian(4);
    if (frame_.header[0] != BLOSC_VERSION_FORMAT || frame_.block_bytes == 0) return invalid();
    if ((frame_.header[2] & BLOSC_MEMCPYED) != 0) return {};
    if (table_end() > frame_.length) return invalid();
    if (frame_.block_bytes > kMostBloscBlockBytes || block_count() > kMostBloscBlocks) {
      return fail(Cause::limit, "A Blosc chunk has larger or more blocks than the limits allow");
    }
    return {};
  }

  Result<> read_table() {
    ByteCursor in(std::string_view(frame_.held).substr(kHeaderBytes));
    std::vector<std::size_t> starts;
    while (frame_.blocks.size() < block_count()) {
      const std::size_t start = starts.emplace_back(in.little_endian(4));
      if (start < table_end() || start >= frame_.length) return invalid();
      frame_.blocks.push_back({start, 0, 0});
    }
    starts.push_back(frame_.length);
    std::sort(starts.begin(), starts.end());
    std::size_t lowest = frame_.length;
    for (auto block = frame_.blocks.rbegin(); block != frame_.blocks.rend(); ++block) {
      block->end = *std::upper_bound(starts.begin(), starts.end(), block->start);
      block->needed_from = lowest = std::min(lowest, block->start);
    }
    return {};
  }

  Result<> decode_block(const Block& block) {
    const std::size_t size = std::min(frame_.block_bytes, frame_.decoded_bytes - frame_.done * frame_.block_bytes);
    alone_.assign(frame_.header, 0, 4);
    for (const std::size_t number :
         {size, frame_.block_bytes, kHeaderBytes + 4 + block.end - block.start, kHeaderBytes + 4}) {
      for (int byte = 0; byte < 4; ++byte) alone_ += static_cast<char>(number >> 8 * byte);
    }
    alone_.append(frame_.held, block.start - frame_.held_from, block.end - block.start);
    decoded_.resize(frame_.block_bytes);
    if (blosc_decompress()(alone_.data(), decoded_.data(), decoded_.size(), 1) != static_cast<int>(size))
      return invalid();
    return next_->write(std::string_view(decoded_).substr(0, size));
  }

  std::unique_ptr<Decoder> next_;
  Frame frame_;
  std::string alone_;
  std::string decoded_;
};

}  // namespace

bool has_blosc() { return blosc_decompress() != nullptr; }

std::unique_ptr<Decoder> make_blosc_decoder(std::unique_ptr<Decoder> next) {
  return std::make_unique<BloscDecoder>(std::move(next));
}

}  // namespace ckptdb::zarr
