#include "storage/archive/decompressor.h"

#include <archive.h>
#include <dlfcn.h>
#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "util/byte_cursor.h"
#include "util/limits.h"

namespace ckptdb::archive {
namespace {

constexpr std::int64_t kSmallWindowBytes = 4 * limits::kMiB;

struct Libarchive {
  decltype(&archive_read_new) read_new;
  decltype(&archive_read_free) read_free;
  decltype(&archive_read_support_format_raw) support_format_raw;
  decltype(&archive_read_open) read_open;
  decltype(&archive_read_next_header) read_next_header;
  decltype(&archive_read_data_block) read_data_block;
  decltype(&archive_error_string) error_string;
  std::array<decltype(&archive_read_support_filter_gzip), 4> support_filter;  // In the order of Compression.
};

std::optional<Libarchive> load_libarchive() {
  void* library = ::dlopen("libarchive.so.13", RTLD_NOW | RTLD_LOCAL);
  if (library == nullptr) return std::nullopt;
  bool has_all = true;
  const auto find = [&]<typename Function>(const char* name, Function& function) {
    function = reinterpret_cast<Function>(::dlsym(library, name));
    has_all &= function != nullptr;
  };
  Libarchive functions{};
  find("archive_read_new", functions.read_new);
  find("archive_read_free", functions.read_free);
  find("archive_read_support_format_raw", functions.support_format_raw);
  find("archive_read_open", functions.read_open);
  find("archive_read_next_header", functions.read_next_header);
  find("archive_read_data_block", functions.read_data_block);
  find("archive_error_string", functions.error_string);
  find("archive_read_support_filter_gzip", functions.support_filter[0]);
  find("archive_read_support_filter_bzip2", functions.support_filter[1]);
  find("archive_read_support_filter_xz", functions.support_filter[2]);
  find("archive_read_support_filter_zstd", functions.support_filter[3]);
  return has_all ? std::optional(functions) : std::nullopt;
}

const std::optional<Libarchive>& libarchive() {
  static const std::optional<Libarchive> functions = load_libarchive();
  return functions;
}

// The first block's header lists its filters. The last is LZMA2, whose one property gives the size of the dictionary.
std::int64_t window_of_xz(std::string_view head) {
  ByteCursor block(head);
  block.bytes(13);
  const unsigned flags = block.byte();
  if ((flags & 0x40U) != 0) block.varint();
  if ((flags & 0x80U) != 0) block.varint();
  std::string_view properties;
  for (unsigned i = 0; i <= (flags & 3U); ++i) {
    block.varint();
    properties = block.bytes(block.varint());
  }
  if (properties.size() != 1) return kSmallWindowBytes;
  const unsigned bits = static_cast<unsigned char>(properties.front()) & 0x3fU;
  return std::int64_t{2 + (bits % 2)} << ((bits / 2) + 11);
}

// A frame of a single segment has its whole content as its window.
std::int64_t window_of_zstd(std::string_view head) {
  ByteCursor frame(head.substr(4));
  const unsigned flags = frame.byte();
  if ((flags & 0x20U) == 0) return std::int64_t{1} << (10 + (frame.byte() / 8));
  frame.bytes((1U << (flags & 3U)) / 2);
  return static_cast<std::int64_t>(std::min<std::uint64_t>(frame.little_endian(1U << (flags / 64)), INT64_MAX));
}

}  // namespace

std::optional<Codec> codec_of(std::string_view head) {
  if (head.starts_with("\x1f\x8b\x08")) return Codec{Compression::gzip, limits::kMiB};
  if (head.starts_with("BZh")) return Codec{Compression::bzip2, kSmallWindowBytes};
  if (head.starts_with("\3757zXZ")) return Codec{Compression::xz, window_of_xz(head)};
  if (head.starts_with("\x28\xb5\x2f\xfd")) return Codec{Compression::zstd, window_of_zstd(head)};
  // pzstd starts with a frame to be skipped.
  if (head.starts_with("\x50\x2a\x4d\x18")) return Codec{Compression::zstd, 2 * kSmallWindowBytes};
  return std::nullopt;
}

Result<std::unique_ptr<Decompressor>> Decompressor::make(Codec codec) {
  const std::optional<Libarchive>& library = libarchive();
  if (!library) return fail(Cause::limit, "A compressed tar needs libarchive (Debian's libarchive13)");
  ::archive* handle = library->read_new();
  if (handle == nullptr) throw std::bad_alloc();
  std::unique_ptr<Decompressor> made(new Decompressor(handle));
  // A libarchive that was built without a codec gives a warning, and would run another program.
  if (library->support_filter.at(static_cast<std::size_t>(codec.compression))(handle) != ARCHIVE_OK ||
      library->support_format_raw(handle) != ARCHIVE_OK) {
    return fail(Cause::limit, "The installed libarchive was built without this kind of compression");
  }
  return made;
}

Decompressor::~Decompressor() { libarchive()->read_free(handle_); }

// The pieces grow, so that a look at the start is cheap and a bucket still gets few requests.
std::int64_t Decompressor::give_input(::archive* /*handle*/, void* self, const void** bytes) {
  Decompressor& me = *static_cast<Decompressor*>(self);
  const std::int64_t most = (me.file_->traits().reads_by_request ? 4 : 1) * limits::kMiB;
  const std::int64_t length =
      std::min(std::clamp<std::int64_t>(me.input_end_, most / 4, most), me.file_->size() - me.input_end_);
  me.has_run_dry_ = length == 0;
  me.input_ = {};
  // No exception may pass through libarchive.
  try {
    Result<Buffer> piece = me.file_->read(me.input_end_, length);
    piece ? void(me.input_ = std::move(*piece)) : void(me.error_ = std::move(piece.error()));
  } catch (const std::exception& failure) {
    me.error_ = {Cause::io, failure.what()};
  }
  me.input_end_ += length;
  *bytes = me.input_.view().data();
  return me.error_ ? -1 : length;
}

bool Decompressor::start() {
  has_started_ = true;
  archive_entry* entry = nullptr;
  return libarchive()->read_open(handle_, this, nullptr, give_input, nullptr) == ARCHIVE_OK &&
         libarchive()->read_next_header(handle_, &entry) == ARCHIVE_OK;
}

void Decompressor::note_failure() {
  if (error_) return;
  const char* why = libarchive()->error_string(handle_);
  error_ = has_run_dry_
               ? Error{Cause::truncated, "The compressed tar is cut short"}
               : Error{Cause::corrupt, fmt::format("The tar does not decompress ({})", why ? why : "no cause")};
}

Result<std::int64_t> Decompressor::read(const storage::File& file, std::span<char> out) {
  file_ = &file;
  if (!has_started_ && !start()) note_failure();
  std::size_t done = 0;
  while (done < out.size() && !has_ended_ && !error_) {
    if (output_.empty()) {
      const void* bytes = nullptr;
      std::size_t length = 0;
      la_int64_t offset = 0;
      const int outcome = libarchive()->read_data_block(handle_, &bytes, &length, &offset);
      has_ended_ = outcome == ARCHIVE_EOF;
      if (outcome == ARCHIVE_OK) output_ = {static_cast<const char*>(bytes), length};
      if (outcome != ARCHIVE_OK && !has_ended_) note_failure();
    }
    const std::size_t count = output_.copy(out.subspan(done).data(), out.size() - done);
    output_.remove_prefix(count);
    done += count;
  }
  file_ = nullptr;
  if (done == 0 && error_) return fail(*error_);
  position_ += static_cast<std::int64_t>(done);
  return static_cast<std::int64_t>(done);
}

}  // namespace ckptdb::archive
