#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>

#include "util/byte_cursor.h"
#include "util/checked.h"
#include "util/ranged_reader.h"

namespace ckptdb::hdf5 {

// It counts from the superblock.
using Address = std::uint64_t;
constexpr Address kNoAddress = UINT64_MAX;

constexpr std::string_view kSignature = "\x89HDF\r\n\x1a\n";

// The most that one file's structures and names may take, however often they repeat or overlap.
constexpr std::int64_t kMostMetadataBytes = std::int64_t{64} << 20;

// Bob Jenkins's lookup3, with a seed of 0.
std::uint32_t checksum_of(std::string_view bytes);

tl::unexpected<Error> malformed(std::string_view structure);
tl::unexpected<Error> not_read(std::string_view feature);

// The addresses of one HDF5 file, which may be a part of a larger file. It must not outlive its reader.
class Space {
 public:
  // Where the superblock is, if the `size` bytes at `start` have one. A user block may stand before it.
  static Result<Amount> find_superblock(RangedReader& file, std::int64_t start, std::int64_t size);

  static Result<Space> open(RangedReader& file, std::int64_t start, std::int64_t size);

  [[nodiscard]] Address root() const { return root_; }

  // Fails if the file is shorter than its superblock says, or if its writer never closed it.
  [[nodiscard]] Result<> check_whole() const;

  // The offset in the reader's file. The bytes lie within the length that the superblock gives, and may be cut off.
  [[nodiscard]] Result<std::int64_t> locate(Address address, std::uint64_t length) const;

  // The view lasts until the next read.
  Result<std::string_view> read(Address address, std::uint64_t length);

  // Reads a structure that starts with `signature`, and gives what follows that.
  Result<ByteCursor> read_signed(Address address, std::uint64_t length, std::string_view signature);

  // The same for a structure of the newer kind, whose `length` bytes are followed by a checksum.
  Result<ByteCursor> read_summed(Address address, std::uint64_t length, std::string_view signature);

  // An object of a global heap, where strings of variable length are kept.
  Result<std::string> global_object(Address collection, std::uint64_t index);

  // Counts memory or work against kMostMetadataBytes.
  Result<> spend(std::uint64_t bytes);

 private:
  Space(RangedReader& file, std::int64_t base, std::int64_t present)
      : file_(&file), base_(base), present_(present), end_(present) {}

  Result<> read_superblock();
  Result<std::map<std::uint64_t, std::string>> read_collection(Address address);

  RangedReader* file_;
  std::int64_t base_;
  std::int64_t present_;  // The bytes from the superblock on.
  std::uint64_t end_;     // The bytes that there should be.
  Address root_ = kNoAddress;
  bool was_left_open_ = false;
  std::uint64_t bytes_left_ = kMostMetadataBytes;
  std::map<Address, std::map<std::uint64_t, std::string>> collections_;
};

}  // namespace ckptdb::hdf5
