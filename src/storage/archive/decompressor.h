#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string_view>

#include "storage/source.h"

struct archive;

// Decompresses a file from its start, with libarchive. The library is loaded on first use, since it brings a dozen
// others that would slow the start of every command.
namespace ckptdb::archive {

enum class Compression : std::uint8_t { gzip, bzip2, xz, zstd };

struct Codec {
  Compression compression;
  std::int64_t window_bytes;  // About how much memory one decompressor takes.
};

// Gives nothing unless the first bytes of a file show that it is compressed.
std::optional<Codec> codec_of(std::string_view head);

class Decompressor {
 public:
  // The error is Cause::limit if libarchive is not installed or lacks the codec.
  static Result<std::unique_ptr<Decompressor>> make(Codec codec);

  ~Decompressor();
  Decompressor(const Decompressor&) = delete;
  Decompressor& operator=(const Decompressor&) = delete;

  // Returns how many bytes it wrote, which is fewer than fit only at the end or before an error. `file` must be the
  // same file in every call. An error is returned again by all later calls.
  Result<std::int64_t> read(const storage::File& file, std::span<char> out);

  [[nodiscard]] std::int64_t position() const { return position_; }

 private:
  explicit Decompressor(::archive* handle) : handle_(handle) {}

  static std::int64_t give_input(::archive* handle, void* self, const void** bytes);
  bool start();
  void note_failure();

  ::archive* handle_;
  const storage::File* file_ = nullptr;  // Set only during a call.
  Buffer input_;
  std::int64_t input_end_ = 0;
  std::string_view output_;  // What libarchive has given, and read() has not passed on yet.
  std::int64_t position_ = 0;
  bool has_started_ = false;
  bool has_run_dry_ = false;
  bool has_ended_ = false;
  std::optional<Error> error_;
};

}  // namespace ckptdb::archive
