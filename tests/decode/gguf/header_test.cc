#include "decode/gguf/header.h"

#include <gmock/gmock.h>

#include "support/tensor_files.h"

namespace ckptdb::test {
namespace {

constexpr std::uint64_t kQ4K = 12;

Result<gguf::Header> gguf_header_of(const std::string& bytes) {
  const auto fetch = [&](std::int64_t offset, std::int64_t length) { return Buffer(bytes.substr(offset, length)); };
  RangedReader file(static_cast<std::int64_t>(bytes.size()), fetch, {16, 40});
  return gguf::read_header(file);
}

std::string gguf_number(const std::string& key, std::uint64_t type, std::uint64_t bits, int width) {
  return gguf_string(key) + little_endian_bytes(type, 4) + little_endian_bytes(bits, width);
}

TEST(GgufHeader, CountsABlockTypesBytesFromTheAlignedStart) {
  const std::string bytes = gguf_start(1, 2) + gguf_number("general.alignment", 4, 512, 4) + gguf_vocabulary(3) +
                            gguf_tensor("w", 3, 512, kQ4K, 1024);
  const gguf::Header header = gguf_header_of(bytes).value();
  EXPECT_THAT(header.tensors.at(0).shape, testing::ElementsAre(3, 512));
  EXPECT_EQ(header.tensors[0].type->name, "q4_k");
  EXPECT_EQ(header.least_file_bytes, 512 + 1024 + 6 * 144);
}

TEST(GgufHeader, KeepsNumbersAndShortStringsAsSettings) {
  const std::string bytes = gguf_start(0, 5) + gguf_number("a", 3, 0xfffe, 2) + gguf_number("b", 6, 0x3fc00000, 4) +
                            gguf_number("c", 7, 1, 1) + gguf_number("d", 8, 2, 8) + "\"x" + gguf_vocabulary(2);
  EXPECT_EQ(gguf_header_of(bytes).value().settings, R"({"a":-2,"b":1.5,"c":true,"d":"\"x"})");
}

TEST(GgufHeader, ANewTypeIsNoDamage) {
  const gguf::Tensor tensor = gguf_header_of(gguf_start(1, 0) + gguf_tensor("w", 3, 5, 999)).value().tensors.at(0);
  EXPECT_EQ(tensor.type, nullptr);
  EXPECT_EQ(tensor.bytes, std::nullopt);
}

TEST(GgufHeader, TellsDamageFromWhatIsNotRead) {
  const std::vector<std::pair<std::string, Cause>> cases = {
      {gguf_start(1, 0, 1), Cause::unsupported},
      {gguf_start(1, 0, 3 << 24), Cause::unsupported},
      {gguf_start(1ULL << 60, 0), Cause::truncated},
      {gguf_start(0, 1) + gguf_vocabulary(9).substr(0, 200), Cause::truncated},
      {gguf_start(0, 1) + gguf_number("a", 13, 0, 4), Cause::corrupt},
      {gguf_start(0, 1) + gguf_number("general.alignment", 4, 0, 4), Cause::corrupt},
      {gguf_start(1, 0) + gguf_tensor("w", 256, 3, kQ4K), Cause::corrupt},
      {gguf_start(1, 0) + gguf_tensor("w", 1, 1, 0, 7), Cause::corrupt},
      {gguf_start(1, 0) + gguf_tensor("w", 1ULL << 62, 8, 0), Cause::corrupt},
  };
  for (std::size_t i = 0; i < cases.size(); ++i) {
    const Result<gguf::Header> header = gguf_header_of(cases[i].first);
    ASSERT_FALSE(header) << i;
    EXPECT_EQ(header.error().cause, cases[i].second) << i;
  }
}

}  // namespace
}  // namespace ckptdb::test
