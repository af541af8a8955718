#include "decode/zarr/decoders.h"

#include <fmt/format.h>
#include <isa-l/crc.h>
#include <isa-l/igzip_lib.h>
#include <zstd.h>
#include <zstd_errors.h>

#include <utility>

#include "decode/zarr/blosc.h"
#include "util/buffer.h"
#include "util/byte_cursor.h"
#include "util/limits.h"

namespace ckptdb::zarr {
namespace {

constexpr std::size_t kDecodedPieceBytes = 128 * limits::kKiB;

// ISA-L only reads its input, though its signatures do not say so.
unsigned char* for_isal(std::string_view bytes) {
  return reinterpret_cast<unsigned char*>(const_cast<char*>(bytes.data()));
}

class ZstdDecoder final : public Decoder {
 public:
  explicit ZstdDecoder(std::unique_ptr<Decoder> next) : next_(std::move(next)) {
    if (!context_) throw std::bad_alloc();
  }

  Result<> write(std::string_view piece) override {
    // zstd holds back the last byte of a frame until it has given all the output.
    for (ZSTD_inBuffer in{piece.data(), piece.size(), 0}; in.pos < in.size;) {
      ZSTD_outBuffer out{decoded_.span().data(), decoded_.size(), 0};
      const std::size_t outcome = ZSTD_decompressStream(context_.get(), &out, &in);
      if (ZSTD_isError(outcome) != 0) return explain(outcome);
      is_at_frame_end_ = outcome == 0;
      CKPTDB_TRY(next_->write(decoded_.view().substr(0, out.pos)));
    }
    return {};
  }

  Result<> finish() override {
    if (!std::exchange(is_at_frame_end_, false)) return fail(Cause::corrupt, "its zstd data ends too soon");
    return next_->finish();
  }

 private:
  static tl::unexpected<Error> explain(std::size_t outcome) {
    if (ZSTD_getErrorCode(outcome) == ZSTD_error_memory_allocation) throw std::bad_alloc();
    // That includes a window over 128 MiB, which TensorStore's writer never asks for.
    return fail(Cause::corrupt, fmt::format("zstd says \"{}\"", ZSTD_getErrorName(outcome)));
  }

  std::unique_ptr<Decoder> next_;
  std::unique_ptr<ZSTD_DCtx, decltype(&ZSTD_freeDCtx)> context_{ZSTD_createDCtx(), ZSTD_freeDCtx};
  Buffer decoded_{kDecodedPieceBytes};
  bool is_at_frame_end_ = false;
};

class Inflater final : public Decoder {
 public:
  Inflater(std::uint32_t wrapper, std::unique_ptr<Decoder> next) : wrapper_(wrapper), next_(std::move(next)) {
    restart();
  }

  Result<> write(std::string_view piece) override {
    while (!piece.empty()) {
      if (has_ended()) restart();  // Streams may follow one another.
      state_.next_in = for_isal(piece);
      state_.avail_in = piece.size();
      CKPTDB_TRY(inflate_input());
      piece.remove_prefix(piece.size() - state_.avail_in);
    }
    return {};
  }

  Result<> finish() override {
    if (!has_ended()) return fail(Cause::corrupt, "its deflate data ends too soon");
    restart();
    return next_->finish();
  }

 private:
  [[nodiscard]] bool has_ended() const { return state_.block_state == ISAL_BLOCK_FINISH; }

  void restart() {
    isal_inflate_init(&state_);
    state_.crc_flag = wrapper_;
  }

  Result<> inflate_input() {
    do {
      state_.next_out = for_isal(decoded_.view());
      state_.avail_out = decoded_.size();
      const int outcome = isal_inflate(&state_);
      if (outcome == ISAL_INCORRECT_CHECKSUM) return fail(Cause::corrupt, "it fails its checksum");
      if (outcome != ISAL_DECOMP_OK) return fail(Cause::corrupt, "it is not valid deflate data");
      CKPTDB_TRY(next_->write(decoded_.view().substr(0, decoded_.size() - state_.avail_out)));
    } while (state_.avail_out == 0 && !has_ended());
    // ISA-L reads ahead, which can take it past zlib's short trailer.
    if (has_ended() && state_.read_in_length >= 8) return fail(Cause::corrupt, "it goes on after its deflate data");
    return {};
  }

  std::uint32_t wrapper_;
  std::unique_ptr<Decoder> next_;
  inflate_state state_{};
  Buffer decoded_{kDecodedPieceBytes};
};

// The last four bytes are the CRC-32C of the others.
class ChecksumCheck final : public Decoder {
 public:
  explicit ChecksumCheck(std::unique_ptr<Decoder> next) : next_(std::move(next)) {}

  Result<> write(std::string_view piece) override {
    const std::size_t surplus = std::max(tail_.size() + piece.size(), kWidth) - kWidth;
    const std::size_t from_tail = std::min(surplus, tail_.size());
    CKPTDB_TRY(pass_on(std::string_view(tail_).substr(0, from_tail)));
    CKPTDB_TRY(pass_on(piece.substr(0, surplus - from_tail)));
    tail_.erase(0, from_tail).append(piece.substr(surplus - from_tail));
    return {};
  }

  Result<> finish() override {
    const std::uint32_t crc = ~std::exchange(state_, ~0U);
    if (tail_.size() != kWidth || ByteCursor(tail_).little_endian(kWidth) != crc) {
      return fail(Cause::corrupt, "it fails its checksum");
    }
    tail_.clear();
    return next_->finish();
  }

 private:
  static constexpr std::size_t kWidth = 4;

  Result<> pass_on(std::string_view bytes) {
    if (bytes.empty()) return {};
    state_ = crc32_iscsi(for_isal(bytes), static_cast<int>(bytes.size()), state_);
    return next_->write(bytes);
  }

  std::unique_ptr<Decoder> next_;
  std::string tail_;
  std::uint32_t state_ = ~0U;
};

}  // namespace

std::unique_ptr<Decoder> make_decoder(std::span<const ByteCodec> codecs, std::unique_ptr<Decoder> last) {
  std::unique_ptr<Decoder> chain = std::move(last);
  for (const ByteCodec codec : codecs) {
    if (codec == ByteCodec::zstd) {
      chain = std::make_unique<ZstdDecoder>(std::move(chain));
    } else if (codec == ByteCodec::blosc) {
      chain = make_blosc_decoder(std::move(chain));
    } else if (codec == ByteCodec::crc32c) {
      chain = std::make_unique<ChecksumCheck>(std::move(chain));
    } else {
      chain = std::make_unique<Inflater>(codec == ByteCodec::gzip ? ISAL_GZIP : ISAL_ZLIB, std::move(chain));
    }
  }
  return chain;
}

std::unique_ptr<Decoder> make_inflater(std::unique_ptr<Decoder> next) {
  return std::make_unique<Inflater>(ISAL_DEFLATE, std::move(next));
}

}  // namespace ckptdb::zarr
