#include <gmock/gmock.h>

#include "decode/zip/member.h"
#include "support/files.h"
#include "support/fixtures.h"
#include "support/tensor_files.h"

namespace ckptdb::test {
namespace {

class Zip : public testing::TestWithParam<std::string> {
 protected:
  // All the members, unpacked and checked.
  [[nodiscard]] Result<std::string> unpack() const {
    RangedReader file = reader_of(bytes);
    const zip::Directory directory = CKPTDB_TRY(zip::read_directory(file));
    std::string all;
    for (const zip::Member& member : directory.members) {
      CKPTDB_TRY(zip::stream_member(file, member, [&](std::string_view piece) {
        all += piece;
        return Result<>();
      }));
    }
    return all;
  }

  std::string bytes = read_file(fixture("exports/" + GetParam() + "/checkpoint_100.npz"));
};

TEST_P(Zip, GivesTheStartOfAMemberWithOrWithoutTheDirectory) {
  RangedReader file = reader_of(bytes);
  const zip::Directory directory = zip::read_directory(file).value();
  ASSERT_EQ(directory.members.size(), 5);
  EXPECT_EQ(directory.members[0].name, "params/Dense_0/kernel.npy");
  EXPECT_EQ(zip::read_member(file, directory.members[0], 6)->view(), "\x93NUMPY");
  EXPECT_EQ(zip::read_member(file, directory.members[0], 1 << 20)->size(), 128 + 5 * 8 * 4);

  RangedReader cut = reader_of(bytes.substr(0, 250));
  EXPECT_EQ(zip::read_directory(cut).error().cause, Cause::truncated);
  EXPECT_EQ(zip::read_member(cut, zip::read_local_header(cut, 0).value(), 6)->view(), "\x93NUMPY");
}

TEST_P(Zip, AFlippedByteNeverGivesOtherData) {
  const std::string whole = unpack().value();
  for (std::size_t at = 0; at < bytes.size(); at += 3) {
    bytes[at] = static_cast<char>(bytes[at] ^ 0x10);
    EXPECT_EQ(unpack().value_or(whole), whole) << at;
    bytes[at] = static_cast<char>(bytes[at] ^ 0x10);
  }
}

TEST_P(Zip, FindsTheDirectoryBeforeAComment) {
  const std::string whole = unpack().value();
  bytes.replace(bytes.size() - 2, 2, little_endian_bytes(300, 2) + std::string(300, 'c'));
  EXPECT_EQ(unpack().value(), whole);
}

TEST_P(Zip, AnUnknownMethodIsNoDamage) {
  bytes[bytes.find("PK\1\2") + 10] = 12;
  EXPECT_EQ(unpack().error().cause, Cause::unsupported);
}

INSTANTIATE_TEST_SUITE_P(NumPy, Zip, testing::Values("npz", "npz-deflated"));

TEST(Zip64, TakesOnlyTheNumbersThatOverflowedFromTheExtraField) {
  constexpr std::int64_t kGiB = std::int64_t{1} << 30;
  const auto le = little_endian_bytes;
  const std::string entry = "PK\1\2" + le(0, 8) + le(0, 8) + le(7, 4) + le(7, 4) + le(1, 2) + le(12, 2) + le(0, 2) +
                            le(0, 8) + le(0xffffffff, 4) + "a" + le(1, 2) + le(8, 2) + le(5 * kGiB, 8);
  const std::string tail = entry + "PK\6\6" + std::string(28, 0) + le(1, 8) + le(entry.size(), 8) + le(6 * kGiB, 8) +
                           "PK\6\7" + le(0, 4) + le(6 * kGiB + entry.size(), 8) + le(1, 4) + "PK\5\6" + le(0, 4) +
                           std::string(12, '\xff') + le(0, 2);
  const auto fetch = [&](std::int64_t offset, std::int64_t length) {
    return Buffer(std::string_view(tail).substr(offset - 6 * kGiB, length));
  };
  RangedReader file(6 * kGiB + static_cast<std::int64_t>(tail.size()), fetch, {});
  const zip::Member member = zip::read_directory(file).value().members.at(0);
  EXPECT_EQ(member.bytes, 7);
  EXPECT_EQ(member.header_offset, 5 * kGiB);
}

}  // namespace
}  // namespace ckptdb::test
