#include "decode/onnx/model.h"

#include <gmock/gmock.h>

#include "support/event_writer.h"

namespace ckptdb::test::onnx_models {
namespace {

using namespace events;

constexpr int kFloat32 = 1;
constexpr int kInt8 = 3;

std::string tensor(int type, std::int64_t count, const std::string& fields) {
  return bytes_field(5, number_field(1, count) + number_field(2, type) + bytes_field(8, "w") + fields);
}

std::string model_of(const std::string& graph) {
  return number_field(1, 8) + bytes_field(7, graph) + bytes_field(8, "");
}

std::string external(const std::string& location) {
  return bytes_field(13, bytes_field(1, "location") + bytes_field(2, location)) + number_field(14, 1);
}

Result<onnx::Model> parse(const std::string& bytes) {
  RangedReader file{Buffer(bytes)};
  return onnx::read_model(file);
}

Result<std::string> elements_of(const std::string& graph) {
  RangedReader file{Buffer(model_of(graph))};
  const onnx::Model model = CKPTDB_TRY(onnx::read_model(file));
  std::string elements;
  CKPTDB_TRY(onnx::decode_elements(file, model.tensors.at(0).tensor, [&](std::string_view piece) {
    elements += piece;
    return true;
  }));
  return elements;
}

TEST(OnnxModel, StepsOverTheElementsOfALargeModel) {
  constexpr std::int64_t kTensors = 100;
  constexpr std::int64_t kBytes = 20'000'000;
  const std::string fields = number_field(1, kBytes / 4) + number_field(2, kFloat32) + '\x4a' + base_128(kBytes);
  const std::string head = '\x2a' + base_128(fields.size() + kBytes) + fields;
  const std::int64_t stride = std::ssize(head) + kBytes;
  const std::string start = '\x3a' + base_128(kTensors * stride);
  std::int64_t fetches = 0;
  std::int64_t fetched = 0;
  const auto fetch = [&](std::int64_t offset, std::int64_t length) {
    std::string bytes;
    for (std::int64_t at = offset - std::ssize(start); std::ssize(bytes) < length; ++at)
      bytes += at < 0 ? start[at + start.size()] : at % stride < std::ssize(head) ? head[at % stride] : '\0';
    ++fetches;
    fetched += length;
    return Buffer(bytes);
  };
  RangedReader file(std::ssize(start) + kTensors * stride, fetch, {1024, 4096});
  const onnx::Model model = onnx::read_model(file).value();
  EXPECT_EQ(model.tensors.size(), kTensors);
  EXPECT_NE(model.tensors[1].key, model.tensors[2].key);
  EXPECT_EQ(fetches, kTensors);
  EXPECT_EQ(fetched, kTensors * 1024);
}

TEST(OnnxModel, DecodesRepeatedFieldsThatAreNotPacked) {
  const std::string floats = '\x25' + float_bytes(1.5) + bytes_field(4, float_bytes(2) + float_bytes(3));
  EXPECT_EQ(elements_of(tensor(kFloat32, 3, floats)), float_bytes(1.5) + float_bytes(2) + float_bytes(3));
  EXPECT_EQ(elements_of(tensor(kInt8, 2, number_field(5, -2) + number_field(5, 7))), "\xfe\x07");
}

TEST(OnnxModel, DecodingCountsTheVarints) {
  EXPECT_EQ(elements_of(tensor(kInt8, 2, bytes_field(5, base_128(-2)))).error().cause, Cause::corrupt);
  EXPECT_EQ(elements_of(tensor(kInt8, 2, bytes_field(5, "\1\2\3"))).error().cause, Cause::corrupt);
}

TEST(OnnxModel, ExternalDataNeedsNoOffsetOrLength) {
  const onnx::Model model = parse(model_of(tensor(kFloat32, 3, external("./a//b")))).value();
  EXPECT_EQ(model.tensors.at(0).tensor.external_file, "a/b");
  EXPECT_EQ(model.tensors[0].tensor.data.end(), 12);
}

TEST(OnnxModel, ANewTypeIsNoDamage) {
  EXPECT_EQ(parse(model_of(tensor(99, 3, bytes_field(9, "x")))).value().tensors.at(0).tensor.type, nullptr);
}

TEST(OnnxModel, EveryCutIsAnError) {
  const std::string whole = model_of(tensor(kFloat32, 1, bytes_field(9, "abcd")));
  ASSERT_TRUE(parse(whole));
  for (std::size_t size = 0; size < whole.size(); ++size) EXPECT_FALSE(parse(whole.substr(0, size))) << size;
}

TEST(OnnxModel, TellsDamageFromWhatIsNotRead) {
  std::string deep;
  for (int i = 0; i < 40; ++i) deep = bytes_field(1, bytes_field(5, bytes_field(6, deep)));
  const std::vector<std::pair<std::string, Cause>> cases = {
      {tensor(kFloat32, 2, bytes_field(9, "abcd")), Cause::corrupt},
      {tensor(kFloat32, 2, ""), Cause::corrupt},
      {tensor(kFloat32, -1, ""), Cause::corrupt},
      {tensor(kFloat32, 1LL << 62, ""), Cause::corrupt},
      {tensor(kFloat32, 2, external("")), Cause::corrupt},
      {std::string(100, '\0'), Cause::corrupt},
      {tensor(kFloat32, 2, external("a/../../b")), Cause::unsupported},
      {tensor(kFloat32, 2, external("/b")), Cause::unsupported},
      {deep, Cause::limit},
  };
  for (std::size_t i = 0; i < cases.size(); ++i) {
    const Result<onnx::Model> model = parse(model_of(cases[i].first));
    ASSERT_FALSE(model) << i;
    EXPECT_EQ(model.error().cause, cases[i].second) << i;
  }
}

}  // namespace
}  // namespace ckptdb::test::onnx_models
