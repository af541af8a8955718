#include "decode/safetensors/header.h"

#include <fmt/format.h>
#include <gmock/gmock.h>

#include "support/tensor_files.h"

namespace ckptdb::test {
namespace {

std::string tensor_entry(const char* name, const char* dtype, const char* shape, const char* offsets) {
  return fmt::format(R"("{}": {{"dtype": "{}", "shape": {}, "data_offsets": {}}})", name, dtype, shape, offsets);
}

Result<safetensors::Header> header_with(const std::string& entries) {
  RangedReader file = reader_of(safetensors_header("{" + entries + "}   "));
  return safetensors::read_header(file);
}

TEST(SafetensorsHeader, PutsTensorsInTheOrderOfTheirData) {
  const auto header =
      header_with(tensor_entry("a", "F32", "[2]", "[3, 11]") + "," + tensor_entry("b", "U8", "[3]", "[0, 3]"));
  EXPECT_EQ(header.value().tensors.at(0).name, "b");
  EXPECT_EQ(header->file_bytes, header->tensors[0].offset + 11);
}

TEST(SafetensorsHeader, KnowsPackedTypesAndPassesNewOnes) {
  const auto packed = header_with(tensor_entry("a", "F4", "[2, 4]", "[0, 4]"));
  EXPECT_EQ(packed.value().tensors.at(0).dtype, "float4_e2m1fn");
  EXPECT_TRUE(packed->tensors[0].is_packed);
  EXPECT_EQ(header_with(tensor_entry("a", "F3", "[8]", "[0, 3]")).value().tensors.at(0).dtype, std::nullopt);
}

TEST(SafetensorsHeader, RefusesWhatTheLibraryRefuses) {
  const std::string first = tensor_entry("a", "U8", "[4]", "[0, 4]") + ",";
  for (const std::string& second : {
           tensor_entry("gap", "U8", "[1]", "[5, 6]"),
           tensor_entry("overlap", "U8", "[2]", "[3, 5]"),
           tensor_entry("short", "F32", "[2]", "[4, 8]"),
           tensor_entry("backwards", "U8", "[0]", "[5, 4]"),
           tensor_entry("negative", "U8", "[-1]", "[4, 5]"),
           tensor_entry("huge", "U8", "[4611686018427387904, 4]", "[4, 9223372036854775807]"),
           std::string(R"("number": 1)"),
       }) {
    const Result<safetensors::Header> header = header_with(first + second);
    ASSERT_FALSE(header) << second;
    EXPECT_EQ(header.error().cause, Cause::corrupt) << second;
  }
}

TEST(SafetensorsHeader, RefusesALongHeaderWithoutReadingIt) {
  const std::string start = little_endian_bytes(safetensors::kMostHeaderBytes + 1, 8) + "{";
  RangedReader file(1 << 30, [&](std::int64_t offset, std::int64_t) { return Buffer(start.substr(offset)); }, {});
  EXPECT_EQ(safetensors::read_header(file).error().cause, Cause::limit);
}

TEST(SafetensorsHeader, KeepsMetadataThatSaysSomething) {
  EXPECT_EQ(header_with(R"("__metadata__": {"format": "pt"})").value().metadata, std::nullopt);
  EXPECT_EQ(header_with(R"("__metadata__": {"hf_token": "x"})").value().metadata, R"({"hf_token":"[redacted]"})");
}

}  // namespace
}  // namespace ckptdb::test
