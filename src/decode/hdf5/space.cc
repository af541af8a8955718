#include "decode/hdf5/space.h"

#include <fmt/format.h>

#include <array>
#include <bit>

namespace ckptdb::hdf5 {

std::uint32_t checksum_of(std::string_view bytes) {
  std::array<std::uint32_t, 3> state{};
  state.fill(0xdeadbeef + static_cast<std::uint32_t>(bytes.size()));
  ByteCursor words(bytes);
  for (std::size_t i = 0;;) {
    for (std::uint32_t& word : state) word += words.little_endian(4);
    if (words.remaining() == 0) break;
    for (const int turn : {4, 6, 8, 16, 19, 4}) {
      std::uint32_t& last = state[(i + 2) % 3];
      state[i] = (state[i] - last) ^ std::rotl(last, turn);
      last += state[(i + 1) % 3];
      i = (i + 1) % 3;
    }
  }
  std::size_t i = 2;
  for (const int turn : {14, 11, 25, 16, 4, 14, 24}) {
    const std::uint32_t last = state[(i + 2) % 3];
    state[i] = (state[i] ^ last) - std::rotl(last, turn);
    i = (i + 1) % 3;
  }
  return state[2];
}

tl::unexpected<Error> malformed(std::string_view structure) {
  return fail(Cause::corrupt, fmt::format("The HDF5 file has a malformed {}", structure));
}

tl::unexpected<Error> not_read(std::string_view feature) {
  return fail(Cause::unsupported, fmt::format("The HDF5 file has {}, which ckptdb does not read", feature));
}

Result<Amount> Space::find_superblock(RangedReader& file, std::int64_t start, std::int64_t size) {
  constexpr std::int64_t kSmallestUserBlock = 512;
  for (Amount at = 0; at && *at <= size - std::ssize(kSignature); at = *at == 0 ? kSmallestUserBlock : times(at, 2)) {
    if (CKPTDB_TRY(file.read(start + *at, std::ssize(kSignature))) == kSignature) return at;
  }
  return std::nullopt;
}

Result<Space> Space::open(RangedReader& file, std::int64_t start, std::int64_t size) {
  if (size < std::ssize(kSignature)) return fail(Cause::truncated, "The file ends within its signature");
  const Amount found = CKPTDB_TRY(find_superblock(file, start, size));
  if (!found) return fail(Cause::corrupt, "The file does not start with a known signature");
  Space space(file, start + *found, size - *found);
  CKPTDB_TRY(space.read_superblock());
  return space;
}

Result<> Space::read_superblock() {
  constexpr std::uint64_t kLongest = 100;
  constexpr std::uint64_t kNewerBytes = 44;
  end_ = kLongest;
  const auto version = static_cast<std::uint8_t>(CKPTDB_TRY(read(kSignature.size(), 1)).front());
  if (version > 3) return not_read(fmt::format("a superblock of version {}", version));
  const bool is_old = version < 2;
  ByteCursor in = CKPTDB_TRY(is_old ? read_signed(0, version == 0 ? 96 : kLongest, kSignature)
                                    : read_summed(0, kNewerBytes, kSignature));
  in.bytes(is_old ? 5 : 1);
  if (in.bytes(2) != "\x08\x08") return not_read("addresses or lengths that are not 64 bits wide");
  // libhdf5 heeds this flag only in version 3.
  was_left_open_ = (in.byte() & 1U) != 0 && version == 3;
  if (is_old) in.bytes(version == 0 ? 8 : 12);
  const Address stated_base = in.little_endian(8);
  in.bytes(8);
  const Address stated_end = in.little_endian(8);
  if (is_old && in.little_endian(8) != kNoAddress) return not_read("a driver that spreads it over several files");
  if (is_old) in.bytes(8);
  root_ = in.little_endian(8);
  if (stated_end < stated_base || stated_end - stated_base > static_cast<std::uint64_t>(INT64_MAX - base_))
    return malformed("superblock");
  end_ = stated_end - stated_base;
  return {};
}

Result<> Space::check_whole() const {
  if (was_left_open_) return fail(Cause::truncated, "The HDF5 file was never closed by the program that wrote it");
  if (end_ <= static_cast<std::uint64_t>(present_)) return {};
  return fail(Cause::truncated, fmt::format("The HDF5 file has {} bytes, but its superblock says {}", present_, end_));
}

Result<std::int64_t> Space::locate(Address address, std::uint64_t length) const {
  if (address > end_ || length > end_ - address) return fail(Cause::corrupt, "The HDF5 file refers past its own end");
  return base_ + static_cast<std::int64_t>(address);
}

Result<std::string_view> Space::read(Address address, std::uint64_t length) {
  const std::int64_t offset = CKPTDB_TRY(locate(address, length));
  if (address + length > static_cast<std::uint64_t>(present_))
    return fail(Cause::truncated, fmt::format("The HDF5 file is cut short after {} bytes", present_));
  CKPTDB_TRY(spend(length));
  return file_->read(offset, static_cast<std::int64_t>(length));
}

Result<ByteCursor> Space::read_signed(Address address, std::uint64_t length, std::string_view signature) {
  ByteCursor in(CKPTDB_TRY(read(address, length)));
  if (in.bytes(signature.size()) != signature) return malformed(fmt::format("{} block", signature));
  return in;
}

Result<ByteCursor> Space::read_summed(Address address, std::uint64_t length, std::string_view signature) {
  constexpr std::size_t kSumBytes = 4;
  CKPTDB_TRY(locate(address, length));
  const std::string_view all = CKPTDB_TRY(read(address, length + kSumBytes));
  const std::string_view summed = all.substr(0, length);
  if (!summed.starts_with(signature) || checksum_of(summed) != ByteCursor(all.substr(length)).little_endian(kSumBytes))
    return fail(Cause::corrupt,
                fmt::format("The HDF5 structure at {}, of {} bytes, fails its checksum", address, length));
  return ByteCursor(summed.substr(signature.size()));
}

Result<std::map<std::uint64_t, std::string>> Space::read_collection(Address address) {
  constexpr std::size_t kHeaderBytes = 16;
  ByteCursor in = CKPTDB_TRY(read_signed(address, kHeaderBytes, "GCOL"));
  in.bytes(4);
  const std::uint64_t size = in.little_endian(8);
  in = ByteCursor(CKPTDB_TRY(read(address, size)));
  in.bytes(kHeaderBytes);
  std::map<std::uint64_t, std::string> objects;
  while (in.remaining() >= kHeaderBytes) {
    const std::uint64_t index = in.little_endian(2);
    if (index == 0) break;  // The rest is free space.
    in.bytes(6);
    const std::uint64_t length = in.little_endian(8);
    objects[index] = in.bytes(length);
    in.bytes(-length % 8);
    CKPTDB_TRY(spend(sizeof *objects.begin()));
  }
  if (in.failed()) return malformed("global heap");
  return objects;
}

Result<std::string> Space::global_object(Address collection, std::uint64_t index) {
  auto known = collections_.find(collection);
  if (known == collections_.end())
    known = collections_.emplace(collection, CKPTDB_TRY(read_collection(collection))).first;
  const auto found = known->second.find(index);
  if (found == known->second.end()) return malformed("global heap");
  CKPTDB_TRY(spend(found->second.size()));
  return found->second;
}

Result<> Space::spend(std::uint64_t bytes) {
  if (bytes > bytes_left_)
    return fail(Cause::limit, fmt::format("The HDF5 file has over {} MiB of metadata", kMostMetadataBytes >> 20));
  bytes_left_ -= bytes;
  return {};
}

}  // namespace ckptdb::hdf5
